#include "interop.h"

#include <unordered_map>

#include "base/error.h"

namespace onefold::python {
namespace {

// No list that we take is near this long, and `range(10**12)` must not fill the memory.
constexpr Py_ssize_t kLongestList = 1 << 24;

struct Held {
  std::shared_ptr<const void> value;
  const void* identity = nullptr;
};

// The GIL guards these. They are never destroyed, since the interpreter may end first.
struct Tables {
  std::unordered_map<std::string_view, nb::object> classes;
  std::unordered_map<const void*, nb::weakref> objects;
  nb::str slot{"_handle"};
};

Tables& tables() {
  static auto* const instance = new Tables();
  return *instance;
}

PyTypeObject* class_named(std::string_view name) {
  if (!tables().classes.contains(name)) {
    const size_t dot = name.rfind('.');
    nb::object found = nb::module_::import_(to_text(name.substr(0, dot))).attr(to_text(name.substr(dot + 1)));
    tables().classes.emplace(name, std::move(found));
  }
  return reinterpret_cast<PyTypeObject*>(tables().classes.at(name).ptr());
}

nb::object living_object(const void* identity) {
  const auto found = tables().objects.find(identity);
  return found == tables().objects.end() ? nb::none() : found->second();
}

void release(void* pointer) noexcept {
  const nb::error_scope raised;  // Objects die while an exception is on its way up, too.
  const std::unique_ptr<Held> held(static_cast<Held*>(pointer));
  if (held->identity != nullptr && living_object(held->identity).is_none())
    tables().objects.erase(held->identity);
}

}  // namespace

void fail_type(std::string_view wanted, nb::handle given) {
  throw InvalidInput("expected {}, not {}", wanted, given.is_none() ? "None" : Py_TYPE(given.ptr())->tp_name);
}

const void* held_by(nb::handle object, const char* class_name) {
  const nb::object capsule = PyObject_TypeCheck(object.ptr(), class_named(class_name)) != 0
                                 ? nb::getattr(object, tables().slot, nb::none())
                                 : nb::none();
  if (PyCapsule_IsValid(capsule.ptr(), class_name) == 0) fail_type(fmt::format("a {}", class_name), object);
  return static_cast<const Held*>(PyCapsule_GetPointer(capsule.ptr(), class_name))->value.get();
}

nb::object new_object(const char* class_name, std::shared_ptr<const void> held, const void* identity) {
  if (nb::object known = living_object(identity); !known.is_none()) return known;
  nb::object object = nb::steal(PyType_GenericAlloc(class_named(class_name), 0));
  if (!object) throw nb::python_error();
  nb::setattr(object, tables().slot, nb::capsule(new Held{std::move(held), identity}, class_name, release));
  if (identity != nullptr) tables().objects.insert_or_assign(identity, nb::weakref(object));
  return object;
}

std::vector<nb::object> items_of(nb::handle sequence) {
  const bool is_text = nb::isinstance<nb::str>(sequence) || nb::isinstance<nb::bytes>(sequence);
  const Py_ssize_t length = is_text ? -1 : PySequence_Size(sequence.ptr());
  PyErr_Clear();
  if (length < 0) fail_type("a list", sequence);
  if (length > kLongestList) throw InvalidInput("a list of {} items is too long", length);
  std::vector<nb::object> items(length);
  for (Py_ssize_t i = 0; i < length; ++i) items[i] = sequence[i];
  return items;
}

void def_dispatch(nb::module_& module, const char* name, size_t arity, Dispatch dispatch) {
  module.def(name, [name, arity, dispatch = std::move(dispatch)](const nb::args& given) {
    if (given.size() != arity) throw InvalidInput("{} takes {} arguments, not {}", name, arity, given.size());
    return dispatch(given);
  });
}

bool Convert<bool>::from(nb::handle object) {
  if (Py_TYPE(object.ptr())->tp_name == std::string_view("numpy.bool"))
    return nb::cast<bool>(nb::bool_(object));
  if (PyLong_Check(object.ptr()) == 0) fail_type("True or False", object);
  const auto value = from_python<int64_t>(object);
  if (value != 0 && value != 1) throw InvalidInput("expected True or False, not {}", value);
  return value != 0;
}

nb::object Convert<bool>::to(const bool& value) { return nb::bool_(value); }

int64_t Convert<int64_t>::from(nb::handle object) {
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  PyErr_Clear();
  if (!index) fail_type("an integer", object);
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(index.ptr(), &overflow);
  // The lowest value has no negative.
  if (overflow != 0 || value == INT64_MIN) throw InvalidInput("an integer does not fit in 64 bits");
  return value;
}

nb::object Convert<int64_t>::to(const int64_t& value) { return nb::int_(value); }

double Convert<double>::from(nb::handle object) {
  const double value = PyFloat_AsDouble(object.ptr());
  if (PyErr_Occurred() == nullptr) return value;
  PyErr_Clear();
  fail_type("a real number", object);
}

nb::object Convert<double>::to(const double& value) { return nb::float_(value); }

std::string Convert<std::string>::from(nb::handle object) {
  if (!nb::isinstance<nb::str>(object)) fail_type("a string", object);
  return from_text(object);
}

nb::object Convert<std::string>::to(const std::string& value) { return to_text(value); }

DType Convert<DType>::from(nb::handle object) {
  const std::string text = from_text(array_helper("dtype_name")(object));
  if (const std::optional<DType> dtype = parse_dtype(text)) return *dtype;
  throw InvalidInput("'{}' is not an element type of ours", text);
}

nb::object Convert<DType>::to(const DType& value) {
  return array_helper("numpy_dtype")(to_text(name(value)));
}

Tensor Convert<Tensor>::from(nb::handle object) {
  const Tensor borrowed = input_tensor(array_helper("constant_array")(object), {.name = "constant"});
  return {borrowed.dtype(), borrowed.shape(), Bytes::copy_of(borrowed.bytes().view())};
}

nb::object Convert<Tensor>::to(const Tensor& value) { return to_read_only_array(value); }

nb::object Convert<nb::object>::from(nb::handle object) { return nb::borrow(object); }

nb::object Convert<nb::object>::to(const nb::object& value) { return value; }

}  // namespace onefold::python
