onefold_layer(passes USES ops pattern target)
