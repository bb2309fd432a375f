onefold_layer(driver USES ofir onnx passes kernels plan codegen offload runtime)

find_package(nlohmann_json REQUIRED)
target_link_libraries(onefold_driver PRIVATE nlohmann_json::nlohmann_json)
