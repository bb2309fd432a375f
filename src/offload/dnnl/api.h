// The functions of oneDNN 2, and of the OpenMP library that it runs on, found when they are first needed.
#pragma once

#if __has_include(<oneapi/dnnl/dnnl.h>)
#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>
#endif

#if defined(DNNL_VERSION_MAJOR) && DNNL_VERSION_MAJOR == 2 && DNNL_VERSION_MINOR >= 3
#define ONEFOLD_HAS_DNNL

#include <memory>

#include "offload/library.h"

namespace onefold::offload::dnnl {

struct Api {
  Library library{"libdnnl.so.2"};

#define FUNCTION(name) decltype(dnnl_##name)* const name = library.get<decltype(dnnl_##name)>("dnnl_" #name)
  FUNCTION(status2str);
  FUNCTION(engine_create);
  FUNCTION(stream_create);
  FUNCTION(stream_destroy);
  FUNCTION(stream_wait);
  FUNCTION(memory_desc_init_by_strides);
  FUNCTION(memory_desc_init_by_tag);
  FUNCTION(memory_desc_equal);
  FUNCTION(memory_desc_get_size);
  FUNCTION(memory_create);
  FUNCTION(memory_destroy);
  FUNCTION(memory_set_data_handle);
  FUNCTION(post_ops_create);
  FUNCTION(post_ops_destroy);
  FUNCTION(post_ops_append_sum);
  FUNCTION(post_ops_append_eltwise);
  FUNCTION(primitive_attr_create);
  FUNCTION(primitive_attr_destroy);
  FUNCTION(primitive_attr_set_scratchpad_mode);
  FUNCTION(primitive_attr_set_post_ops);
  FUNCTION(primitive_desc_create);
  FUNCTION(primitive_desc_destroy);
  FUNCTION(primitive_desc_query_md);
  FUNCTION(primitive_create);
  FUNCTION(primitive_destroy);
  FUNCTION(primitive_execute);
  FUNCTION(reorder_primitive_desc_create);
  FUNCTION(dilated_convolution_forward_desc_init);
  FUNCTION(matmul_desc_init);
  FUNCTION(pooling_forward_desc_init);
  FUNCTION(softmax_forward_desc_init);
  FUNCTION(layer_normalization_forward_desc_init);
  FUNCTION(batch_normalization_forward_desc_init);
#undef FUNCTION

  void (*const parallel)(void (*work)(void*), void* data, unsigned threads, unsigned flags);
  int (*const thread_limit)();
  void (*const set_thread_limit)(int);
  dnnl_engine_t engine = nullptr;

  Api();
};

// Throws Unsupported if the library cannot be had.
const Api& api();

// Throws Unsupported, or std::bad_alloc, unless the call went well. `what` follows "oneDNN could not".
void check(dnnl_status_t status, const char* what);

// Owns what `create` writes to its first argument.
template <typename Object, typename... Parameters, typename... Arguments>
std::shared_ptr<Object> make(const char* what, dnnl_status_t (*destroy)(Object*),
                             dnnl_status_t (*create)(Object**, Parameters...), Arguments... arguments) {
  Object* object = nullptr;
  check(create(&object, arguments...), what);
  return {object, destroy};
}

}  // namespace onefold::offload::dnnl

#endif
