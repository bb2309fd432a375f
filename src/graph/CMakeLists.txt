onefold_layer(graph USES loop)
