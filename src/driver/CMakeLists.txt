onefold_layer(driver USES onnx passes kernels plan codegen runtime)
