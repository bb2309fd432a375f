// Sizes, types and attributes.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/integer.h"
#include "graph/sizes.h"
#include "ir.h"

namespace onefold::python {
namespace {

using graph::Attr;
using graph::AttrKind;
using graph::Type;
using sym::Expr;

constexpr const char* kSizeClass = "onefold.ir.Size";
constexpr size_t kHighestRank = 16;
constexpr int kDeepestType = 64;
constexpr int64_t kMostTypeParts = 1 << 20;
constexpr int64_t kMostSizeVariables = 1000;

// In the order of Type::Kind.
constexpr auto kTypeKinds =
    std::to_array<std::string_view>({"tensor", "tuple", "function", "reference", "sequence", "optional"});

void check_shape(const Type& type) {
  if (type.shape.size() > kHighestRank)
    throw Unsupported("a value has rank {}, and the limit is {}", type.shape.size(), kHighestRank);
  int64_t bytes = byte_size(type.dtype);
  for (const Expr& size : type.shape) {
    if (sym::prove_less(checked(size), 0)) throw InvalidModel("{} has a negative size", type.str());
    sym::for_each_variable(size, [&](const sym::AtomPtr& atom) {
      if (atom->kind == sym::Atom::Kind::kIndex)
        throw InvalidModel("{} has the index {} in a size", type.str(), atom->name);
    });
    bytes = checked_mul(bytes, std::max<int64_t>(size.constant().value_or(1), 1));
  }
}

void check_parts(const Type& type, int depth, int64_t& parts) {
  if (depth > kDeepestType) throw Unsupported("types are nested more than {} deep", kDeepestType);
  if (++parts > kMostTypeParts) throw Unsupported("a type has more than {} parts", kMostTypeParts);
  check_shape(type);
  for (const Type& field : type.fields) check_parts(field, depth + 1, parts);
}

Expr size_arithmetic(const std::string& operation, const Expr& a, const Expr& b) {
  if (operation == "+") return checked(a + b);
  if (operation == "-") return checked(a - b);
  if (operation == "*") return checked(a * b);
  if (operation == "min") return checked(sym::min(a, b));
  if (operation == "max") return checked(sym::max(a, b));
  if (!sym::prove_nonnegative(b) || b == 0)
    throw InvalidInput("a size can be divided only by a positive one, not by {}", b.str());
  return checked(operation == "//" ? sym::floor_div(a, b) : sym::mod(a, b));
}

Type compound_type(const std::string& kind, std::vector<Type> fields) {
  const auto position = std::ranges::find(kTypeKinds, kind) - kTypeKinds.begin();
  ONEFOLD_CHECK(position > 0 && position < std::ssize(kTypeKinds) && (kind == "tuple" || !fields.empty()));
  return checked(Type{.kind = static_cast<Type::Kind>(position), .fields = std::move(fields)});
}

sym::Exprs known_sizes(sym::Exprs sizes) {
  for (const Expr& size : sizes) {
    if (sym::depends_on(size, graph::unknown_size())) throw InvalidInput("only a type can have the size '?'");
  }
  return sizes;
}

Attr attr_from(nb::handle object, AttrKind kind) {
  switch (kind) {
    case AttrKind::kInt:
      return from_python<int64_t>(object);
    case AttrKind::kFlag:
      return int64_t{from_python<bool>(object)};
    case AttrKind::kFloat:
      return from_python<double>(object);
    case AttrKind::kString:
      return from_python<std::string>(object);
    case AttrKind::kDType:
      return from_python<DType>(object);
    case AttrKind::kInts:
      return from_python<Ints>(object);
    case AttrKind::kSizes:
      return known_sizes(from_python<sym::Exprs>(object));
    case AttrKind::kTensor:
      return from_python<Tensor>(object);
    case AttrKind::kFunction:
      return from_python<graph::FunctionPtr>(object);
    case AttrKind::kType:
      return from_python<Type>(object);
    default:
      throw Unsupported("an attribute of kind {} cannot be given from Python", name(kind));
  }
}

AttrKind plain_kind(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return AttrKind::kString;
  if (nb::isinstance<nb::float_>(object)) return AttrKind::kFloat;
  if (nb::isinstance<nb::int_>(object)) return AttrKind::kInt;
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object)) return AttrKind::kInts;
  fail_type("a number, a string or a list of integers", object);
}

template <typename KindOf>
graph::Attrs attrs_from(nb::handle object, const KindOf& kind_of) {
  graph::Attrs attrs;
  for (const auto& [key, value] : from_python<std::map<std::string, nb::object>>(object)) {
    try {
      attrs = attrs.with(key, attr_from(value, kind_of(key, value)));
    } catch (InvalidInput& error) {
      error.add_context(fmt::format("the attribute '{}'", key));
      throw;
    }
  }
  return attrs;
}

}  // namespace

Expr checked(Expr size) {
  int64_t count = 0;
  sym::for_each_variable(size, [&](const sym::AtomPtr&) {
    if (++count > kMostSizeVariables) throw Unsupported("a symbolic size grows too complex");
  });
  return size;
}

Type checked(Type type) {
  int64_t parts = 0;
  check_parts(type, 0, parts);
  return type;
}

Expr Convert<Expr>::from(nb::handle object) {
  if (PyIndex_Check(object.ptr()) != 0) return from_python<int64_t>(object);
  if (nb::isinstance<nb::str>(object)) {
    if (nb::len(object) == 0) throw InvalidInput("a symbolic size needs a name");
    return sym::symbol(from_text(object));
  }
  if (!nb::hasattr(object, "_handle")) fail_type("a size: an integer, a name or an ir.Size", object);
  return *static_cast<const Expr*>(held_by(object, kSizeClass));
}

nb::object Convert<Expr>::to(const Expr& value) {
  return value.is_constant() ? to_python(value.offset())
                             : new_object(kSizeClass, std::make_shared<Expr>(value), nullptr);
}

graph::Attrs Convert<graph::Attrs>::from(nb::handle object) {
  return attrs_from(object, [](const std::string&, nb::handle value) { return plain_kind(value); });
}

nb::object Convert<graph::Attrs>::to(const graph::Attrs& value) { return attrs_to_python({}, value); }

graph::Attrs attrs_for(const graph::Op& op, nb::handle attrs) {
  return attrs_from(attrs,
                    [&](const std::string& key, nb::handle) { return graph::attr_spec(op, key).kind; });
}

nb::object attr_to_python(const Attr& value, AttrKind kind) {
  if (kind == AttrKind::kFlag) return to_python(std::get<int64_t>(value) != 0);
  return std::visit([](const auto& alternative) { return to_python(alternative); }, value);
}

nb::object attrs_to_python(const graph::Op& op, const graph::Attrs& attrs) {
  nb::dict dict;
  for (const auto& [key, value] : attrs.entries()) {
    const graph::AttrSpec* spec = graph::signature_of(op).find(key);
    dict[to_text(key)] = attr_to_python(value, spec != nullptr ? spec->kind : graph::kind_of(value));
  }
  return std::move(dict);
}

void define_types(nb::module_& module) {
  def(module, "size", +[](const Expr& size) { return size; });
  def(module, "size_arithmetic", size_arithmetic);
  def(module, "size_equal", +[](const Expr& a, const Expr& b) { return a == b; });
  def(module, "size_text", +[](const Expr& size) { return size.str(); });
  def(
      module, "indices",
      +[](graph::Shape shape) { return sym::axes(checked(Type::tensor({}, std::move(shape))).shape); });

  def(
      module, "tensor_type",
      +[](graph::Shape shape, DType dtype) { return checked(Type::tensor(dtype, std::move(shape))); });
  def(module, "compound_type", compound_type);
  def(
      module, "type_kind",
      +[](const Type& type) { return std::string(kTypeKinds.at(static_cast<size_t>(type.kind))); });
  def(module, "type_dtype", +[](const Type& type) { return type.dtype; });
  def(module, "type_shape", +[](const Type& type) { return type.shape; });
  def(module, "type_fields", +[](const Type& type) { return type.fields; });
  def(module, "type_equal", +[](const Type& a, const Type& b) { return a == b; });
  def(module, "type_text", +[](const Type& type) { return type.str(); });
}

}  // namespace onefold::python
