onefold_layer(offload USES onnx passes kernels plan runtime)
# The vendors' libraries are opened when a model asks for them. Only their headers are used here, if present.
target_link_libraries(onefold_offload PRIVATE ${CMAKE_DL_LIBS})
