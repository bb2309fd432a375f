onefold_layer(passes USES plan pattern target)
