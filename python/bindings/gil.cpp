#include "gil.h"

#include <unistd.h>

#include "base/error.h"

namespace onefold::python {
namespace {

// Python's own limit on recursion can be lifted, and the stack's cannot.
constexpr int kDeepestCallbacks = 256;

template <typename Step>
auto waiting_if_exiting(const Step& step) noexcept {
  try {
    return step();
  } catch (...) {
    while (true) pause();
  }
}

void drop(PyObject* object) {
  if (Py_IsInitialized() == 0) return;
  const WithGil held;
  Py_DECREF(object);
}

}  // namespace

WithoutGil::~WithoutGil() {
  waiting_if_exiting([&] { PyEval_RestoreThread(state_); });
}

WithGil::WithGil() : state_(waiting_if_exiting([] { return PyGILState_Ensure(); })) {}

std::shared_ptr<PyObject> keep(nb::object object) { return {object.release().ptr(), drop}; }

Callback::Callback(nb::handle function) {
  if (PyCallable_Check(function.ptr()) == 0) fail_type("a function", function);
  weak_ = keep(nb::weakref(function));
}

nb::object Callback::invoke(nb::handle arguments) const {
  thread_local int depth = 0;
  if (depth == kDeepestCallbacks)
    throw InvalidInput("Python callbacks are nested more than {} deep: one may call itself", depth);
  const nb::object function = nb::handle(weak_.get())();
  if (function.is_none()) throw InvalidInput("a Python callback was withdrawn while it was in use");
  ++depth;
  PyObject* const result =
      waiting_if_exiting([&] { return PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
  --depth;
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace onefold::python
