onefold_layer(kernels USES fusion target)
# Clang 19 blames each caller of std::stable_sort for a deprecated call inside libstdc++ 12.
target_compile_options(onefold_kernels PRIVATE -Wno-deprecated-declarations)
