// Between Python's arrays and strings and ours.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "base/tensor.h"
#include "runtime/program.h"

namespace onefold::python {

namespace nb = nanobind;

// Names in a model need not be UTF-8. Their other bytes become lone surrogates, as in Python's file names.
nb::str to_name(std::string_view bytes);
std::string from_name(nb::handle name);
// For a message: such bytes become U+FFFD.
nb::str to_text(std::string_view bytes);

// These borrow the object's memory where they can, and keep it alive. They throw InvalidInput.
Tensor input_tensor(nb::handle value, const runtime::Port& port);
Tensor output_buffer(nb::handle value, const runtime::Port& port);

// A NumPy array that shares the tensor's storage.
nb::object to_array(const Tensor& tensor);

}  // namespace onefold::python
