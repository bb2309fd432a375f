// Between Python's arrays and strings and ours.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "base/object.h"
#include "runtime/program.h"

namespace onefold::python {

namespace nb = nanobind;

// Bytes that are not UTF-8, which a path may hold, become U+FFFD.
nb::str to_text(std::string_view bytes);
// Restores such bytes from the lone surrogates that stand for them in Python's paths.
std::string from_text(nb::handle text);

// These borrow the object's memory where they can, and keep it alive. They throw InvalidInput.
Tensor input_tensor(nb::handle value, const runtime::Port& port);
Tensor output_buffer(nb::handle value, const runtime::Port& port);

// A list stands for a sequence, and None for an empty optional.
Object input_object(nb::handle value, const runtime::Port& port);
nb::object from_object(const Object& value, const runtime::Port& port);

// A NumPy array that shares the tensor's storage.
nb::object to_array(const Tensor& tensor);
nb::object to_read_only_array(const Tensor& tensor);

// A function of onefold._arrays.
nb::object array_helper(const char* name);

}  // namespace onefold::python
