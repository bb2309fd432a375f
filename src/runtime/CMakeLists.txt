onefold_layer(runtime USES base)
