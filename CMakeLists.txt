cmake_minimum_required(VERSION 3.25)
project(onefold VERSION 0.1.0 LANGUAGES C CXX)

option(ONEFOLD_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/layer.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

foreach(layer base runtime sym target scalar loop graph ops onnx pattern passes fusion kernels plan codegen driver)
  add_subdirectory(src/${layer})
endforeach()

if(ONEFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
