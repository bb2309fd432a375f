onefold_layer(codegen USES loop target)
