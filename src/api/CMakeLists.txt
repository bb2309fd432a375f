onefold_layer(api USES driver)
target_include_directories(onefold_api PUBLIC ${PROJECT_SOURCE_DIR}/include)

# What other programs link. It shows them include/, and none of the layers' headers.
add_library(onefold_compiler INTERFACE)
add_library(onefold::compiler ALIAS onefold_compiler)
target_include_directories(onefold_compiler INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(onefold_compiler INTERFACE cxx_std_20)
target_link_libraries(onefold_compiler INTERFACE $<LINK_ONLY:onefold_api>)
