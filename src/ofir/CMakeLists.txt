onefold_layer(ofir USES ops)
