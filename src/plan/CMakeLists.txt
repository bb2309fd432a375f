onefold_layer(plan USES fusion)
