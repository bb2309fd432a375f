onefold_layer(fusion USES ops)
