// Modules: checking, comparing, evaluating, reading and writing them.
#include "base/error.h"
#include "driver/source.h"
#include "gil.h"
#include "graph/equal.h"
#include "graph/free_sizes.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "ir.h"
#include "ofir/ofir.h"
#include "ops/evaluate.h"

namespace onefold::python {
namespace {

using graph::FunctionPtr;
using graph::Module;

Module make_module(std::map<std::string, FunctionPtr> functions, std::vector<std::string> output_names) {
  if (functions.contains("")) throw InvalidInput("a function needs a name");
  return {std::move(functions), std::move(output_names)};
}

// In a module that a user built, a fault is no bug of ours.
void verify(const Module& module) {
  const WithoutGil released;
  try {
    graph::verify(module);
  } catch (const InternalError& error) {
    throw InvalidModel("the module is not well-formed: {}", error.what());
  }
  if (!module.functions.contains("main")) return;
  if (const auto sizes = graph::free_sizes(*module.main()); !sizes.empty())
    throw InvalidModel("the size '{}' has no value: no input of 'main' has it as a size", *sizes.begin());
}

std::vector<Tensor> evaluate(const Module& module, const std::vector<nb::object>& values) {
  const graph::Values& params = module.main()->params;
  if (values.size() != params.size())
    throw InvalidInput("the function takes {} inputs, not {}", params.size(), values.size());
  std::vector<Tensor> inputs;
  for (const graph::Value& param : params) {
    const auto& name = param->attrs.get<std::string>("name");
    if (!param->type.is_tensor())
      throw Unsupported("input '{}' is {}, not a tensor", name, param->type.str());
    inputs.push_back(input_tensor(values[inputs.size()], {.name = name, .dtype = param->dtype()}));
  }
  const WithoutGil released;
  return ops::evaluate(module, inputs);
}

Module parse(const std::string& text) {
  const WithoutGil released;
  return ofir::parse(text);
}

Module replace_sizes(const Module& module, const std::map<std::string, sym::Expr>& sizes) {
  sym::Bindings bindings;
  for (const auto& [name, size] : sizes) bindings.emplace_back(sym::symbol(name), size);
  const WithoutGil released;
  return ofir::replace_sizes(module, bindings);
}

void save_module(const Module& module, const std::string& path) {
  const WithoutGil released;
  driver::write_module(module, path);
}

}  // namespace

void define_modules(nb::module_& module) {
  def(module, "make_module", make_module);
  def(module, "module_functions", +[](const Module& given) { return given.functions; });
  def(module, "module_output_names", +[](const Module& given) { return given.output_names; });
  def(module, "module_text", +[](const Module& given) { return graph::to_string(given); });
  def(
      module, "modules_equal",
      +[](const Module& a, const Module& b) { return graph::structural_equal(a, b); });
  def(
      module, "module_hash",
      +[](const Module& given) { return static_cast<int64_t>(graph::structural_hash(given)); });
  def(module, "parse", parse);
  def(module, "replace_sizes", replace_sizes);
  def(module, "save_module", save_module);
  def(module, "verify", verify);
  def(module, "evaluate", evaluate);
}

}  // namespace onefold::python
