# onefold_layer(NAME USES layer...) makes the library onefold_NAME from every source in the current folder.
# A layer may include only the layers that it uses, directly or through them.
function(onefold_layer name)
  cmake_parse_arguments(LAYER "" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(NOT sources)
    add_library(onefold_${name} INTERFACE)
    return()
  endif()
  add_library(onefold_${name} STATIC ${sources})
  target_include_directories(onefold_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM LAYER_USES PREPEND onefold_)
  target_link_libraries(onefold_${name} PUBLIC ${LAYER_USES})
endfunction()
