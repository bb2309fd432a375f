onefold_layer(onnx USES ops)
