onefold_layer(ops USES graph)
