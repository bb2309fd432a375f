onefold_layer(scalar USES base)
