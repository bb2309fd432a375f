// The glue of the extension module: `def` exposes a plain C++ function, and converts its arguments and
// result. A wrong argument throws InvalidInput. Defaults, sugar and documentation are the Python package's
// business.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "convert.h"

namespace onefold::python {

// Names the Python class whose objects hold a T, in the slot `_handle`: "onefold.ir.Value".
template <typename T>
inline constexpr const char* kClassOf = nullptr;

[[noreturn]] void fail_type(std::string_view wanted, nb::handle given);
const void* held_by(nb::handle object, const char* class_name);
// While an object with this `identity` lives, it is given again, so that `is` works. Null for none.
nb::object new_object(const char* class_name, std::shared_ptr<const void> held, const void* identity);
std::vector<nb::object> items_of(nb::handle sequence);

template <typename T>
struct Convert {
  static T from(nb::handle object) { return *static_cast<const T*>(held_by(object, kClassOf<T>)); }
  static nb::object to(const T& value) {
    const void* identity = nullptr;
    if constexpr (requires { value.get(); }) {
      if (value == nullptr) return nb::none();
      identity = value.get();
    }
    return new_object(kClassOf<T>, std::make_shared<T>(value), identity);
  }
};

template <typename T>
T from_python(nb::handle object) {
  return Convert<T>::from(object);
}

template <typename T>
nb::object to_python(const T& value) {
  return Convert<T>::to(value);
}

// For a type whose conversions are written by hand.
#define ONEFOLD_CONVERT(...)                        \
  template <>                                       \
  struct Convert<__VA_ARGS__> {                     \
    static __VA_ARGS__ from(nb::handle object);     \
    static nb::object to(const __VA_ARGS__& value); \
  }

ONEFOLD_CONVERT(bool);
ONEFOLD_CONVERT(int64_t);
ONEFOLD_CONVERT(double);
ONEFOLD_CONVERT(std::string);
ONEFOLD_CONVERT(DType);
ONEFOLD_CONVERT(Tensor);  // Comes as a copy, and goes as a read-only view.
ONEFOLD_CONVERT(nb::object);

template <typename T>
struct Convert<std::optional<T>> {
  static std::optional<T> from(nb::handle object) {
    return object.is_none() ? std::nullopt : std::optional<T>(from_python<T>(object));
  }
  static nb::object to(const std::optional<T>& value) { return value ? to_python(*value) : nb::none(); }
};

template <typename T>
struct Convert<std::vector<T>> {
  static std::vector<T> from(nb::handle object) {
    std::vector<T> list;
    for (const nb::object& item : items_of(object)) list.push_back(from_python<T>(item));
    return list;
  }
  static nb::object to(const std::vector<T>& values) {
    nb::list list;
    for (const T& value : values) list.append(to_python(value));
    return nb::tuple(list);
  }
};

template <typename T>
struct Convert<std::map<std::string, T>> {
  static std::map<std::string, T> from(nb::handle object) {
    if (!nb::hasattr(object, "items")) fail_type("a dict", object);
    std::map<std::string, T> map;
    for (const nb::handle item : nb::list(object.attr("items")()))
      map.emplace(from_python<std::string>(item[0]), from_python<T>(item[1]));
    return map;
  }
  static nb::object to(const std::map<std::string, T>& map) {
    nb::dict dict;
    for (const auto& [key, value] : map) dict[to_text(key)] = to_python(value);
    return std::move(dict);
  }
};

template <typename... Ts>
nb::object tuple_of(const Ts&... values) {
  return nb::make_tuple(to_python(values)...);
}

using Dispatch = std::function<nb::object(const nb::args&)>;
void def_dispatch(nb::module_& module, const char* name, size_t arity, Dispatch dispatch);

// Takes a lambda with no captures as `+[](...) {}`.
template <typename Result, typename... Args>
void def(nb::module_& module, const char* name, Result (*function)(Args...)) {
  def_dispatch(module, name, sizeof...(Args), [function](const nb::args& given) {
    size_t next = 0;
    std::tuple<std::decay_t<Args>...> arguments{from_python<std::decay_t<Args>>(given[next++])...};
    if constexpr (std::is_void_v<Result>) {
      std::apply(function, std::move(arguments));
      return nb::none();
    } else {
      return to_python(std::apply(function, std::move(arguments)));
    }
  });
}

}  // namespace onefold::python
