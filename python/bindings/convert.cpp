#include "convert.h"

#include <nanobind/ndarray.h>

#include <optional>

#include "base/error.h"
#include "driver/strided.h"

namespace onefold::python {
namespace {

using Readable = nb::ndarray<nb::ro, nb::device::cpu>;
using Writable = nb::ndarray<nb::device::cpu>;

nb::dlpack::dtype dlpack_type(DType type) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_signed_integer(type) ? Code::Int : Code::UInt;
  if (is_float(type)) code = type == DType::kBF16 ? Code::Bfloat : Code::Float;
  if (type == DType::kBool) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * byte_size(type)), 1};
}

std::optional<DType> our_type(nb::dlpack::dtype type, DType likely) {
  if (!is_narrow(likely) && type == dlpack_type(likely)) return likely;
  for (int i = 0; i <= static_cast<int>(DType::kF64); ++i) {
    if (type == dlpack_type(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  return std::nullopt;
}

// An array of any framework, with the type that its elements have for us.
template <typename Array>
struct View {
  Array array;
  DType dtype = DType::kF32;

  static std::optional<View> of(nb::handle value, DType likely) {
    Array array;
    if (value.is_none() || !nb::try_cast(value, array, false)) return std::nullopt;
    const std::optional<DType> dtype = our_type(array.dtype(), likely);
    if (!dtype) return std::nullopt;
    return View{std::move(array), *dtype};
  }

  // NumPy cannot export the types of ml_dtypes, so such an array comes as its bits.
  static std::optional<View> of_bits(nb::handle value) {
    const nb::object found = array_helper("bits_and_type")(value);
    if (found.is_none()) return std::nullopt;
    std::optional<View> view = of(found[0], DType::kU8);
    if (view) view->dtype = parse_dtype(from_text(found[1])).value_or(view->dtype);
    return view;
  }

  Ints shape() const { return {array.shape_ptr(), array.shape_ptr() + array.ndim()}; }

  bool is_dense() const {
    int64_t wanted = 1;
    for (size_t axis = array.ndim(); axis-- > 0; wanted *= array.shape_ptr()[axis]) {
      if (array.shape(axis) != 1 && array.stride(axis) != wanted) return array.size() == 0;
    }
    return true;
  }

  Tensor borrow() const {
    return {dtype, shape(), {std::make_shared<Array>(array), array.data(), array.nbytes()}};
  }

  Tensor copy() const {
    const Ints strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
    return driver::dense_copy(dtype, shape(), strides, static_cast<const std::byte*>(array.data()));
  }
};

template <typename... Access>
nb::object shared_array(const Tensor& tensor) {
  DType plain = tensor.dtype();
  if (plain == DType::kBF16) plain = DType::kU16;
  if (is_narrow(plain)) plain = DType::kU8;
  const nb::capsule owner(new Bytes(tensor.bytes()),
                          [](void* bytes) noexcept { delete static_cast<Bytes*>(bytes); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  nb::object array = nb::cast(nb::ndarray<nb::numpy, Access...>(
      tensor.bytes().mutable_data(), shape.size(), shape.data(), owner, nullptr, dlpack_type(plain)));
  return plain == tensor.dtype() ? array : array_helper("from_bits")(array, to_text(name(tensor.dtype())));
}

}  // namespace

nb::str to_text(std::string_view bytes) {
  PyObject* const text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

std::string from_text(nb::handle text) {
  const auto bytes = nb::cast<nb::bytes>(nb::str(text).attr("encode")("utf-8", "surrogateescape"));
  return {bytes.c_str(), bytes.size()};
}

Tensor input_tensor(nb::handle value, const runtime::Port& port) {
  auto view = View<Readable>::of(value, port.dtype);
  if (!view) view = View<Readable>::of_bits(value);
  if (!view) {
    const nb::object plain =
        array_helper("plain_array")(value, to_text(port.name), to_text(name(port.dtype)));
    view = View<Readable>::of(plain, port.dtype);
  }
  if (!view) throw InvalidInput("input '{}' cannot be read as a tensor of {}", port.name, name(port.dtype));
  return view->is_dense() ? view->borrow() : view->copy();
}

Object input_object(nb::handle value, const runtime::Port& port) {
  if (port.is_tensor()) return input_tensor(value, port);
  if (port.is_optional != 0 && value.is_none()) return make_compound({});
  if (port.is_sequence == 0) return make_compound({input_tensor(value, port)});
  if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value))
    throw InvalidInput("input '{}' is a sequence, and takes a list of tensors", port.name);
  Objects items;
  for (const nb::handle item : value) items.emplace_back(input_tensor(item, port));
  const CompoundPtr sequence = make_compound(std::move(items));
  return port.is_optional != 0 ? make_compound({sequence}) : sequence;
}

nb::object from_object(const Object& value, const runtime::Port& port) {
  if (port.is_optional != 0 && as_compound(value).items.empty()) return nb::none();
  const Object& held = port.is_optional != 0 ? as_compound(value).items[0] : value;
  if (port.is_sequence == 0) return to_array(as_tensor(held));
  nb::list arrays;
  for (const Object& item : as_compound(held).items) arrays.append(to_array(as_tensor(item)));
  return arrays;
}

Tensor output_buffer(nb::handle value, const runtime::Port& port) {
  if (!port.is_tensor()) throw InvalidInput("output '{}' is not a tensor, and takes no buffer", port.name);
  auto view = View<Writable>::of(value, port.dtype);
  if (!view) view = View<Writable>::of_bits(value);
  if (!view || !view->is_dense()) {
    throw InvalidInput(
        "the buffer for output '{}' must be a writable, contiguous array of {} in native byte order",
        port.name, name(port.dtype));
  }
  return view->borrow();
}

nb::object to_array(const Tensor& tensor) { return shared_array<>(tensor); }

nb::object to_read_only_array(const Tensor& tensor) { return shared_array<nb::ro>(tensor); }

nb::object array_helper(const char* name) { return nb::module_::import_("onefold._arrays").attr(name); }

}  // namespace onefold::python
