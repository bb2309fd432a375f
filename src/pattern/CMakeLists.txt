onefold_layer(pattern USES graph)
