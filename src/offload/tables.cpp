#include "offload/tables.h"

#include <algorithm>

#include "ops/matmul.h"
#include "passes/constants.h"

namespace onefold::offload {

Requirement each_tensor(std::string what, std::function<bool(const graph::Type&)> test) {
  auto holds = [test = std::move(test)](const Match& match) {
    const auto passes = [&](const Value& value) { return !value->type.is_tensor() || test(value->type); };
    return std::ranges::all_of(match.calls(), [&](const Value& node) {
      return passes(node) && std::ranges::all_of(node->inputs, passes);
    });
  };
  return {std::move(what), std::move(holds)};
}

Requirement each_dtype(std::string what, std::vector<DType> dtypes) {
  return each_tensor(std::move(what), [dtypes = std::move(dtypes)](const graph::Type& type) {
    return std::ranges::count(dtypes, type.dtype) > 0;
  });
}

Requirement captured(std::string name, std::string what, std::function<bool(const Value&)> test) {
  return {std::move(what), [name = std::move(name), test = std::move(test)](const Match& match) {
            return match[name] == nullptr || test(match[name]);
          }};
}

Pattern with_optional_bias(const Pattern& layer) {
  const Pattern bias = pattern::constant().as("bias");
  return either({map_of(scalar::Op::kAdd, {layer, bias}),
                 pattern::call(ops::kBiasAdd, {layer, bias}).as("bias_add"), layer});
}

int64_t channels_of(const graph::Node& layer) {
  return layer.is(ops::kMatmul) || layer.attrs.flag("channels_last") ? layer.rank() - 1 : 1;
}

Value bias_vector(const Match& match) {
  const graph::Node& layer = *match["layer"];
  const int64_t axis = channels_of(layer);
  if (!layer.shape()[axis].is_constant()) return nullptr;
  if (match["bias_add"])
    return match["bias_add"]->attrs.get<int64_t>("axis") == axis ? match["bias"] : nullptr;
  return passes::as_vector(match["bias"], layer, axis);
}

Requirement bias_by_channel() {
  return {"a bias by channel", [](const Match& match) { return !match["bias"] || bias_vector(match); }};
}

bool is_positive(const sym::Expr& size) { return sym::prove_less(0, size); }

Values results_of(const graph::Function& region) {
  const Value& result = region.result;
  if (result->type.is_tensor()) return {result};
  if (result->is(graph::kTuple)) return result->inputs;
  Values fields;
  for (int64_t i = 0; i < std::ssize(result->type.fields); ++i) fields.push_back(graph::project(result, i));
  return fields;
}

void refuse(const Value& node) {
  const std::string form =
      fmt::format("{} on {}", node->op->name, graph::Type::tuple(types_of(node->inputs)).str());
  throw Unsupported("the back end cannot compute {}: {}", describe(*node), form);
}

int64_t SizeList::add(const sym::Expr& size) {
  const int64_t position = std::ranges::find(sizes_, size) - sizes_.begin();
  if (position == std::ssize(sizes_)) sizes_.push_back(size);
  return position;
}

Ints SizeList::add(const sym::Exprs& sizes) {
  Ints positions;
  for (const sym::Expr& size : sizes) positions.push_back(add(size));
  return positions;
}

}  // namespace onefold::offload
