onefold_layer(kernels USES fusion target)
