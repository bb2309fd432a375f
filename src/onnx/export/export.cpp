// The walk over a module: tuples are flattened, calls inlined, and branches and loops become subgraphs.
#include "onnx/export.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/spelling.h"
#include "graph/control.h"
#include "graph/effects.h"
#include "graph/sizes.h"
#include "graph/structure.h"
#include "onnx/export/rule.h"
#include "ops/primitives.h"

namespace onefold::onnx {
namespace {

using namespace writing;  // NOLINT(google-build-using-namespace): this is that namespace's entry
using graph::FunctionPtr;
using graph::Port;
using graph::Type;
using graph::Value;
using graph::Values;

constexpr size_t kDeepestCalls = 200;

// What ONNX sees of a value: the fields of nested tuples, in order.
void add_leaves(const Type& type, std::vector<Type>& leaves) {
  if (!type.is_tuple()) leaves.push_back(type);
  for (size_t i = 0; type.is_tuple() && i < type.fields.size(); ++i) add_leaves(type.fields[i], leaves);
}

std::vector<Type> leaves_of(const Type& type) {
  std::vector<Type> leaves;
  add_leaves(type, leaves);
  return leaves;
}

std::ptrdiff_t leaf_count(const Type& type) { return type.is_tuple() ? std::ssize(leaves_of(type)) : 1; }

std::vector<Port> ports_of(const Names& names, const Type& type) {
  std::vector<Port> ports;
  for (Type& leaf : leaves_of(type)) ports.push_back({names.at(ports.size()), std::move(leaf)});
  return ports;
}

const Rule* find_rule(std::string_view op) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const Rule*> rules;
    for (const auto table : {scalar_rules(), primitive_rules(), operator_rules(), host_rules()}) {
      for (const Rule& rule : table) rules.emplace(rule.op, &rule);
    }
    return rules;
  }();
  const auto found = kByName.find(op);
  return found == kByName.end() ? nullptr : found->second;
}

DType widened(DType dtype) {
  if (is_float(dtype)) return dtype == DType::kBF16 ? DType::kF32 : dtype;
  return dtype == DType::kI32 || dtype == DType::kU64 ? dtype : DType::kI64;
}

class Exporter {
 public:
  Exporter(const graph::Module& module, Writer& out) : module_(module), out_(out) {}

  // The function binds its own sizes from its arguments, and sees those of `outer`.
  Names enter(const graph::Function& function, const Names& arguments, Sizes* outer) {
    if (active_.size() == kDeepestCalls)
      throw Unsupported("calls are nested more than {} deep", kDeepestCalls);
    if (std::ranges::count(active_, &function) != 0) throw Unsupported("ONNX has no recursion");
    Sizes sizes(out_, outer);
    for (const Port& port : ports_of(arguments, Type::tuple(types_of(function.params))))
      sizes.bind(port.name, port.type.shape);
    active_.push_back(&function);
    Names result = region(function.params, arguments, function.nodes, function.result, sizes);
    active_.pop_back();
    return result;
  }

 private:
  Names region(const Values& boundary, const Names& arguments, const Values& nodes, const Value& result,
               Sizes& sizes) {
    std::unordered_map<const graph::Node*, Names> names;
    auto next = arguments.begin();
    for (const Value& value : boundary) {
      const auto first = std::exchange(next, next + leaf_count(value->type));
      names[value.get()] = {first, next};
    }
    for (const Value& node : nodes) {
      if (node->is(graph::kProject)) {
        names[node.get()] = field_of(*node, names.at(node->inputs[0].get()));
        continue;
      }
      Names inputs;
      for (const Value& input : node->inputs)
        std::ranges::copy(names.at(input.get()), std::back_inserter(inputs));
      const Names& outputs = names[node.get()] = write_or_name(node, std::move(inputs), sizes);
      if (bound_sizes(*node).empty()) continue;
      for (const Port& port : ports_of(outputs, node->type)) {
        graph::Shape bound = port.type.shape;
        std::ranges::replace_if(
            bound, [&](const sym::Expr& size) { return std::ranges::count(bound_sizes(*node), size) == 0; },
            0);
        sizes.bind(port.name, bound);
      }
    }
    return names.at(result.get());
  }

  static Names field_of(const graph::Node& projection, const Names& tuple) {
    const std::vector<Type>& fields = projection.inputs[0]->type.fields;
    auto first = tuple.begin();
    for (int64_t i = projection.attrs.get<int64_t>("index"); i-- > 0;) first += leaf_count(fields[i]);
    return {first, first + leaf_count(projection.type)};
  }

  // An error names the innermost node.
  Names write_or_name(const Value& node, Names inputs, Sizes& sizes) {
    try {
      out_.set_origin(node->origin);
      return write(node, std::move(inputs), sizes);
    } catch (Unsupported& error) {
      if (!std::exchange(blamed_, true)) error.add_context("cannot export " + describe(*node));
      throw;
    }
  }

  Names write(const Value& node, Names in, Sizes& sizes) {
    if (node->is(graph::kTuple)) return in;
    if (node->is(graph::kAfter)) return {in.end() - leaf_count(node->type), in.end()};
    // No ONNX value: apply alone can take it.
    if (node->is(graph::kGlobal)) return {""};
    if (node->is(graph::kApply)) return write_apply(*node, {in.begin() + 1, in.end()}, sizes);
    if (node->is(graph::kIf)) return write_if(*node, in, sizes);
    if (node->is(graph::kLoop)) return write_loop(*node, in, sizes);
    if (node->is(graph::kCall)) {
      const graph::Function& callee = *node->attrs.get<FunctionPtr>("callee");
      return region(callee.params, in, callee.nodes, callee.result, sizes);
    }
    const std::string_view op =
        node->is(ops::prim::kMap) ? node->attrs.get<std::string>("op") : node->op->name;
    if (const Rule* rule = find_rule(op)) {
      if (Names result = apply_rule(*rule, *node, in, sizes); !result.empty()) return result;
    }
    if (node->op->expand == nullptr) throw Unsupported("ONNX has nothing like {}", op);
    const Value result = expand(node);
    return region(node->inputs, in, graph::post_order({result}, node->inputs), result, sizes);
  }

  Names apply_rule(const Rule& rule, const graph::Node& node, Names in, Sizes& sizes) {
    const size_t first = rule.op == "where" ? 1 : 0;
    const DType own = node.inputs.empty() ? node.dtype() : node.inputs[first]->dtype();
    // Some runtimes crash on operators with an empty result, as ONNX Runtime does on Einsum.
    if (const auto shape = sym::constants(node.shape()); shape && element_count(*shape) == 0)
      return {out_.constant(Tensor(node.dtype(), *shape))};
    const DType wide = rule.widens ? widened(own) : own;
    for (size_t i = first; rule.widens && i < in.size(); ++i)
      in[i] = out_.cast(in[i], node.inputs[i]->dtype(), wide);
    Step step{out_, sizes, node, std::move(in), wide};
    Names result = rule.write(step);
    // Comparisons and sorts give their own type, whatever that of their operands.
    const bool follows_operands = node.dtype() == own && rule.op != "equal" && rule.op != "not_equal";
    if (!result.empty() && follows_operands) result[0] = out_.cast(result[0], wide, own);
    return result;
  }

  Names write_apply(const graph::Node& node, const Names& arguments, Sizes& sizes) {
    if (!node.inputs[0]->is(graph::kGlobal)) throw Unsupported("ONNX has no function values");
    const auto& name = node.inputs[0]->attrs.get<std::string>("name");
    if (!module_.functions.contains(name)) throw InvalidModel("the module has no function '{}'", name);
    return enter(*module_.functions.at(name), arguments, &sizes);
  }

  Names write_if(const graph::Node& node, const Names& in, Sizes& sizes) {
    Attributes branches;
    for (const bool taken : {true, false}) {
      out_.begin_subgraph();
      const Names result =
          enter(*node.attrs.get<FunctionPtr>(taken ? "then" : "else"), {in.begin() + 1, in.end()}, &sizes);
      branches.push_back(
          {taken ? "then_branch" : "else_branch", out_.end_subgraph({}, ports_of(result, node.type))});
    }
    out_.set_origin(node.origin);
    return out_.nodes("If", {in[0]}, branches, leaf_count(node.type));
  }

  // The body reads the fixed values from the graph around it.
  Names write_loop(const graph::Node& node, const Names& in, Sizes& sizes) {
    const graph::Function& body = *node.attrs.get<FunctionPtr>("body");
    const std::ptrdiff_t carried = leaf_count(node.type);
    Names arguments(in.begin() + 1, in.end());
    std::generate_n(arguments.begin(), carried, [&] { return out_.fresh_name(); });
    std::vector<Port> inputs = ports_of(arguments, node.type);
    inputs.insert(inputs.begin(), {{out_.fresh_name(), Type::tensor(DType::kI64, {})},
                                   {out_.fresh_name(), Type::tensor(DType::kBool, {})}});
    out_.begin_subgraph();
    const Names next = enter(body, arguments, &sizes);
    const Attributes attributes{{"body", out_.end_subgraph(inputs, ports_of(next, body.result->type))}};
    Names initial{""};
    initial.insert(initial.end(), in.begin(), in.begin() + 1 + carried);
    out_.set_origin(node.origin);
    return out_.nodes("Loop", initial, attributes, carried);
  }

  const graph::Module& module_;
  Writer& out_;
  std::vector<const graph::Function*> active_;
  bool blamed_ = false;
};

void require_onnx_port(const Port& port) {
  if (port.name.empty() || !is_utf8(port.name))
    throw Unsupported("{:?} cannot name an input or output in ONNX", port.name);
  if (port.type.is_tuple()) throw Unsupported("'{}' is a tuple, which ONNX has no port for", port.name);
}

}  // namespace

std::optional<std::string> export_model(const graph::Module& module, const std::string& path,
                                        bool external_data) {
  const std::vector<Port> inputs = inputs_of(module);
  const std::vector<Port> outputs = outputs_of(module);
  std::set<Name> reserved;
  std::map<Name, Name> values;  // What each port holds.
  Names arguments;
  for (const Port& port : inputs) {
    require_onnx_port(port);
    if (!values.emplace(port.name, port.name).second)
      throw Unsupported("two inputs have the name '{}'", port.name);
    arguments.push_back(port.name);
    reserved.insert(port.name);
  }
  for (const Port& port : outputs) {
    require_onnx_port(port);
    reserved.insert(port.name);
  }

  Writer out(std::move(reserved));
  const Names results = Exporter(module, out).enter(*module.main(), arguments, nullptr);
  out.set_origin({});
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto [entry, is_new] = values.emplace(outputs[i].name, results[i]);
    if (entry->second != results[i])
      throw Unsupported("two different values have the name '{}'", entry->first);
    if (is_new) out.add_node("Identity", {results[i]}, {}, {outputs[i].name});
  }
  return out.save(inputs, outputs, path, external_data);
}

}  // namespace onefold::onnx
