#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/sizes.h"
#include "graph/specialize.h"
#include "graph/structure.h"
#include "ops/primitives.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::Value;
using graph::Values;
using Tensors = std::map<std::string, Tensor>;

const std::string& name_of(const Value& param) { return param->attrs.get<std::string>("name"); }

const Value& input_named(const graph::Function& function, const std::string& name) {
  const auto found = std::ranges::find(function.params, name, name_of);
  if (found == function.params.end()) throw InvalidInput("BindParams: the model has no input '{}'", name);
  return *found;
}

Tensor filled(const Value& param, const std::string& text) {
  const auto shape = sym::constants(param->shape());
  if (!param->type.is_tensor() || !shape)
    throw InvalidInput("BindParams: one number cannot fill '{}', which is {}", name_of(param),
                       param->type.str());
  const DType dtype = param->dtype();
  const auto parsed = [&]<typename T>(T kind) {
    return std::get<T>(ConfigKey{"the input '" + name_of(param) + "'", kind}.accept(text));
  };
  const Number number = is_float(dtype)         ? Number::from_double(dtype, parsed(0.0))
                        : dtype == DType::kBool ? Number::from_int(dtype, parsed(false) ? 1 : 0)
                                                : Number::from_int(dtype, parsed(int64_t{0}));
  if (!is_float(dtype) && dtype != DType::kBool && number.str() != std::to_string(parsed(int64_t{0})))
    throw InvalidInput("BindParams: {} does not fit '{}', which is {}", text, name_of(param),
                       param->type.str());
  const Tensor tensor(dtype, *shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, number);
  return tensor;
}

void add_from_config(Tensors& values, const graph::Function& function, const std::string& setting) {
  for (const auto& [name, text] : assignments_in("BindParams.values", setting))
    values[name] = filled(input_named(function, name), text);
}

// The symbolic sizes that the tensors settle.
sym::Bindings settled_sizes(const graph::Function& function, const Tensors& values) {
  sym::Bindings sizes;
  for (const auto& [name, tensor] : values) {
    const graph::Type& declared = input_named(function, name)->type;
    bool fits = declared.is_tensor() && declared.dtype == tensor.dtype() &&
                declared.shape.size() == tensor.shape().size();
    for (size_t axis = 0; fits && axis < declared.shape.size(); ++axis) {
      const sym::Expr size = sym::substitute(declared.shape[axis], sizes);
      if (size.atom() != nullptr && size.atom()->is_variable()) {
        sizes.emplace_back(size, tensor.shape()[axis]);
      } else {
        fits = size == tensor.shape()[axis];
      }
    }
    if (!fits) {
      throw InvalidInput("BindParams: the input '{}' is {}, and the tensor is {}", name,
                         graph::Type::tensor(declared.dtype, sym::substitute(declared.shape, sizes)).str(),
                         graph::constant(tensor)->type.str());
    }
  }
  return sizes;
}

// An index map is written in the axes of a shape, and so changes with it.
Value with_settled_index(const Value& node, Values inputs, const sym::Bindings& sizes) {
  graph::Attrs attrs = node->attrs;
  for (const auto& [key, value] : node->attrs.entries()) {
    const auto* list = std::get_if<sym::Exprs>(&value);
    if (list == nullptr) continue;
    const graph::Shape& shape = key == "inverse" ? node->inputs[0]->shape() : node->shape();
    sym::Bindings bindings = sym::bind(sym::axes(shape), sym::axes(sym::substitute(shape, sizes)));
    bindings.insert(bindings.end(), sizes.begin(), sizes.end());
    attrs = attrs.with(key, sym::substitute(*list, bindings));
  }
  return graph::remake(node, std::move(inputs), std::move(attrs));
}

Value settled(const Value& node, Values inputs, const sym::Bindings& sizes) {
  const bool has_index =
      node->is(ops::prim::kView) || node->is(ops::prim::kIota) || node->is(ops::prim::kGather);
  try {
    return has_index ? with_settled_index(node, std::move(inputs), sizes)
                     : graph::with_sizes(node, std::move(inputs), sizes);
  } catch (const InvalidModel& error) {
    throw InvalidInput("BindParams: the tensors' sizes do not suit {}: {}", describe(*node), error.what());
  }
}

graph::FunctionPtr with_constants(const graph::Function& function, const Tensors& values) {
  const sym::Bindings sizes = settled_sizes(function, values);
  Values params;
  std::unordered_map<Value, Value> renamed;
  for (const Value& param : function.params) {
    const auto value = values.find(name_of(param));
    renamed[param] =
        value != values.end()
            ? graph::constant(value->second)
            : params.emplace_back(graph::parameter(name_of(param), graph::substitute(param->type, sizes)));
  }
  for (const Value& node : function.nodes) {
    Values inputs;
    for (const Value& input : node->inputs) inputs.push_back(renamed.at(input));
    renamed[node] = settled(node, std::move(inputs), sizes);
  }
  std::vector<graph::Check> checks;
  for (const auto& [condition, message] : function.checks) {
    const sym::Expr left = sym::substitute(condition, sizes);
    if (sym::prove_less(left, 0)) throw InvalidInput("BindParams: {}", message);
    if (!sym::prove_nonnegative(left)) checks.push_back({left, message});
  }
  return graph::make_function(std::move(params), renamed.at(function.result), function.attrs,
                              std::move(checks));
}

}  // namespace

Pass bind_params(Tensors values) {
  auto run = [values = std::move(values)](graph::Module module, const Context& context) {
    const auto& setting = context.setting<std::string>("BindParams.values");
    if (values.empty() && setting.empty()) return module;
    if (!module.functions.contains("main"))
      throw InvalidInput("BindParams: the module has no function 'main'");
    Tensors all = values;
    add_from_config(all, *module.main(), setting);
    module.functions["main"] = with_constants(*module.main(), all);
    return module;
  };
  return {.name = "BindParams",
          .run = std::move(run),
          .config = {
              {"BindParams.values", std::string(), "Fills each of these inputs with one number: a=1,b=0.5"}}};
}

}  // namespace onefold::passes
