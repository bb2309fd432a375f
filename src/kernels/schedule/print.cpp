// A schedule as text for people. Tensors keep their axes here, where kernels have flat offsets.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/structure.h"
#include "kernels/axes.h"
#include "kernels/elements.h"
#include "kernels/schedule/schedule.h"
#include "ops/loop_function.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;
using graph::Value;
using Names = std::unordered_map<const graph::Node*, std::string>;
using Lines = std::vector<std::string>;

std::string call(std::string_view callee, const Lines& operands) {
  return fmt::format("{}({})", callee, fmt::join(operands, ", "));
}

std::string header(const Loop& loop, std::string_view keyword) {
  const std::string mode = loop.mode == Loop::Mode::kSerial ? "" : fmt::format("{} ", name(loop.mode));
  return fmt::format("{}{}{} < {}", mode, keyword, loop.name(), loop.extent().str());
}

// The statements within a stage's loops.
class BodyPrinter {
 public:
  BodyPrinter(const Names& stored, const Stage& stage, const graph::Values& boundary)
      : stored_(stored), stage_(stage) {
    for (const Value& part : graph::post_order({stage.value}, boundary)) {
      for (const Value& input : part->inputs) ++readers_[input.get()];
    }
  }

  Lines run(const sym::Exprs& point) {
    if (stage_.anchor == nullptr)
      return finish(stage_.name + sym::to_string(point) + " = " + at(stage_.value, point));
    const sym::Exprs axes = fresh_index(stage_.spatial_extents());
    const sym::Exprs index =
        sym::substitute(sym::unflatten(stage_.offset(axes), stage_.value->shape()),
                        sym::bind(axes, {point.begin(), point.begin() + std::ssize(axes)}));
    const std::string total = stage_.name + sym::to_string(index);
    const std::vector<sym::Exprs> indices = stage_.operand_indices(point);
    const std::string term = at(stage_.anchor->inputs[0], indices[0]);
    if (stage_.anchor->is(prim::kContract))
      return finish(fmt::format("{} += {} * {}", total, term, at(stage_.anchor->inputs[1], indices[1])));
    const scalar::Op op = prim::scalar_op(*stage_.anchor);
    return finish(total + (op == scalar::Op::kAdd ? " += " + term
                                                  : " = " + call(scalar::info(op).name, {total, term})));
  }

 private:
  Lines finish(std::string statement) {
    lines_.push_back(std::move(statement));
    return std::move(lines_);
  }

  // A value with several readers gets a line of its own.
  std::string at(const Value& node, const sym::Exprs& index) {
    if (const auto number = graph::single_value(node)) return number->str();
    if (node->is(graph::kConstant)) return "constant" + sym::to_string(index);
    if (const auto found = stored_.find(node.get()); found != stored_.end())
      return found->second + sym::to_string(index);
    if (readers_[node.get()] < 2) return compute(*node, index);
    std::string& label = labels_[{node.get(), sym::to_string(index)}];
    if (label.empty()) {
      const std::string value = compute(*node, index);
      label = fmt::format("t{}", lines_.size());
      lines_.push_back(label + " = " + value);
    }
    return label;
  }

  std::string compute(const graph::Node& node, const sym::Exprs& index) {
    if (node.is(prim::kView)) return at(node.inputs[0], map_index(node, "index", node.shape(), index));
    if (node.is(prim::kIota))
      return call(name(node.dtype()), {map_index(node, "value", node.shape(), index)[0].str()});
    if (node.is(prim::kDims)) {
      return sym::to_string(node.attrs.get<sym::Exprs>("values")) +
             sym::to_string({sym::flatten(index, node.shape())});
    }
    if (node.is(prim::kPad)) return padded(node, index);
    if (node.is(prim::kConcat)) return concatenated(node, index);
    if (node.is(prim::kGather)) return gathered(node, index);
    Lines operands;
    for (const Value& input : node.inputs)
      operands.push_back(at(input, input->rank() == 0 ? sym::Exprs() : index));
    return call(node.is(prim::kMap) ? scalar::info(prim::scalar_op(node)).name : name(node.dtype()),
                operands);
  }

  std::string padded(const graph::Node& node, sym::Exprs index) {
    for (size_t i = 0; i < index.size(); ++i) index[i] = index[i] - node.attrs.get<sym::Exprs>("before")[i];
    return call("inside_or", {at(node.inputs[0], index), at(node.inputs[1], {})});
  }

  std::string concatenated(const graph::Node& node, sym::Exprs index) {
    const int64_t axis = node.attrs.get<int64_t>("axis");
    Lines parts;
    for (const Value& part : node.inputs) {
      parts.push_back(at(part, index));
      index[axis] = index[axis] - part->shape()[axis];
    }
    return call("inside_or", parts);
  }

  std::string gathered(const graph::Node& node, const sym::Exprs& index) {
    const auto& axes = node.attrs.get<Ints>("axes");
    sym::Exprs inner = map_index(node, "index", node.shape(), index);
    for (size_t n = 0; n < axes.size(); ++n) {
      const std::string coordinate = at(node.inputs[n + 1], index);
      inner[axes[n]] = sym::index(fmt::format("t{}", lines_.size()), node.inputs[0]->shape()[axes[n]]);
      lines_.push_back(inner[axes[n]].str() + " = " + coordinate);
    }
    return at(node.inputs[0], inner);
  }

  const Names& stored_;
  const Stage& stage_;
  std::unordered_map<const graph::Node*, int> readers_;
  std::map<std::pair<const graph::Node*, std::string>, std::string> labels_;
  Lines lines_;
};

std::string stage_text(const Schedule& schedule, const Stage& stage, const Names& stored) {
  std::string text = fmt::format("  stage {}: {}", stage.name, stage.value->type.str());
  if (stage.anchor != nullptr) {
    const scalar::Op op = stage.anchor->is(prim::kReduce) ? prim::scalar_op(*stage.anchor) : scalar::Op::kAdd;
    text += " = " + scalar::identity(op, stage.value->dtype()).str();
  }
  std::string indent = "\n    ";
  const auto open = [&](const std::string& line) {
    text += indent + line + ":";
    indent += "  ";
  };
  const Nest& nest = schedule.nest(stage.name);
  for (const Loop& loop : nest.loops()) open(header(loop, "for "));
  sym::Bindings at_zero;
  for (const Loop& loop : nest.loops()) at_zero.emplace_back(loop.variable, 0);
  Lines conditions;
  for (const sym::Expr& bound : nest.bounds()) {
    const sym::Expr last = sym::substitute(bound, at_zero);
    conditions.push_back(fmt::format("{} < {}", (last - bound).str(), (last + 1).str()));
  }
  if (!conditions.empty()) open(fmt::format("if {}", fmt::join(conditions, " and ")));
  for (const std::string& line : BodyPrinter(stored, stage, schedule.stored_before(stage)).run(nest.point()))
    text += indent + line;
  return text + "\n";
}

}  // namespace

std::string to_string(const Schedule& schedule) {
  Names stored;
  Lines parameters;
  for (const Value& input : schedule.definition().inputs) {
    stored[input.get()] = input->attrs.get<std::string>("name");
    parameters.push_back(fmt::format("{}: {}", stored[input.get()], input->type.str()));
  }
  for (const sym::Expr& size : ops::size_parameters(*schedule.function())) parameters.push_back(size.str());
  std::string text = "loops " + call(schedule.name(), parameters) + ":\n";
  for (const Stage* stage : schedule.stages()) {
    text += stage_text(schedule, *stage, stored);
    stored[stage->value.get()] = stage->name;
  }
  Lines results;
  for (const Value& result : tensors_in(schedule.definition().result))
    results.push_back(result->is(graph::kConstant) ? "constant" : stored.at(result.get()));
  return text + fmt::format("  return {}\n", fmt::join(results, ", "));
}

std::string to_string(const Nest& nest) {
  Lines loops;
  for (const Loop& loop : nest.loops()) loops.push_back(header(loop, ""));
  return loops.empty() ? "one element" : fmt::format("{}", fmt::join(loops, ", "));
}

}  // namespace onefold::kernels
