#include "graph/effects.h"

#include <algorithm>

#include "base/error.h"
#include "graph/control.h"
#include "graph/sizes.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

thread_local EffectLog* current_log = nullptr;

Type infer_after(Call& call) {
  if (call.inputs.empty()) throw InvalidModel("there is no value to give");
  return call.inputs.back()->type;
}

Type infer_ref(Call& call) {
  if (call.inputs.size() != 1) throw InvalidModel("a reference holds one value, not {}", call.inputs.size());
  return Type::reference(call.inputs[0]->type);
}

const Type& held_type(const Call& call, size_t input_count) {
  if (call.inputs.size() != input_count)
    throw InvalidModel("it takes {} inputs, not {}", input_count, call.inputs.size());
  const Type& type = call.inputs[0]->type;
  if (type.kind != Type::Kind::kReference) throw InvalidModel("input 0 is {}, not a reference", type.str());
  return type.fields[0];
}

Type infer_read(Call& call) { return held_type(call, 1); }

Type infer_write(Call& call) {
  const Type& held = held_type(call, 2);
  if (!compatible(held, call.inputs[1]->type))
    throw InvalidModel("the reference holds {}, not {}", held.str(), call.inputs[1]->type.str());
  return Type::tuple({});
}

bool may_reach_reference(const Type& type) {
  return type.kind == Type::Kind::kReference || type.kind == Type::Kind::kFunction ||
         std::ranges::any_of(type.fields, may_reach_reference);
}

}  // namespace

const Op kAfter{.name = "after",
                .infer = infer_after,
                .signature = "values...",
                .summary = "The last input, once the others have happened in order."};
const Op kRef{
    .name = "ref", .infer = infer_ref, .effect = true, .signature = "initial", .summary = "A new reference."};
const Op kRefRead{.name = "ref_read",
                  .infer = infer_read,
                  .effect = true,
                  .signature = "reference; result?: type, binds?: sizes",
                  .summary = "What a reference holds."};
const Op kRefWrite{.name = "ref_write",
                   .infer = infer_write,
                   .effect = true,
                   .signature = "reference, value",
                   .summary = "Replaces what a reference holds, and gives the empty tuple."};

Value after(Values effects, Value value) {
  if (effects.empty()) return value;
  effects.push_back(std::move(value));
  return make(kAfter, std::move(effects));
}

Value ref(Value initial) { return make(kRef, {std::move(initial)}); }

Value ref_read(Value reference) { return make(kRefRead, {std::move(reference)}); }

Value ref_write(Value reference, Value value) {
  return make(kRefWrite, {std::move(reference), std::move(value)});
}

bool has_effect(const Node& node) {
  if (node.op->kind != OpKind::kOpaque) return false;
  if (node.op->effect || !bound_sizes(node).empty()) return true;
  if (!node.is(kCall) && !node.is(kApply) && !node.is(kIf) && !node.is(kLoop)) return false;
  if (may_reach_reference(node.type)) return true;
  // A function of the module has captured nothing.
  return std::ranges::any_of(node.inputs, [](const Value& input) {
    return !input->is(kGlobal) && may_reach_reference(input->type);
  });
}

const Value& without_effects(const Value& result) {
  const Value* value = &result;
  while ((*value)->is(kAfter)) value = &(*value)->inputs.back();
  return *value;
}

Value with_effects_listed(const Value& result, const Values& nodes) {
  const Value& value = without_effects(result);
  Values effects;
  std::ranges::copy_if(nodes, std::back_inserter(effects),
                       [](const Value& node) { return has_effect(*node); });
  if (!effects.empty() && effects.back() == value) effects.pop_back();
  if (effects.empty()) return value;
  effects.push_back(value);
  return result->is(kAfter) && result->inputs == effects ? result : make(kAfter, std::move(effects));
}

EffectLog::EffectLog() : outer_(std::exchange(current_log, this)) {}

EffectLog::~EffectLog() { current_log = outer_; }

void EffectLog::record(Check check) {
  ONEFOLD_CHECK(current_log != nullptr);
  current_log->checks_.push_back(std::move(check));
}

void EffectLog::record(const Value& node) {
  if (current_log != nullptr && has_effect(*node)) current_log->effects_.push_back(node);
}

}  // namespace onefold::graph
