onefold_layer(target USES base)
