onefold_layer(sym USES base)
