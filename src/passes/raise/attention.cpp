// softmax(scores) times v, where the scores are a product that may be scaled, masked and biased, in that
// order.
#include <algorithm>
#include <cmath>

#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/shape.h"
#include "passes/permute.h"
#include "passes/raise/rules.h"

namespace onefold::passes {
namespace {

using enum scalar::Op;
using pattern::call;

// Exporters scale by 1/sqrt(depth), and some models again by their layer's number.
constexpr int kMostScalings = 3;

// What is behind the constant scalings that end in `value`. Gathers them in `scale` and `taken`.
Value unscaled(Value value, const Uses& uses, double& scale, Values& taken) {
  static const Pattern scaling = either({map_of(kMultiply, {any("x"), pattern::scalar().as("factor")}),
                                         map_of(kDivide, {any("x"), pattern::scalar().as("divisor")})});
  for (int step = 0; step < kMostScalings && uses.count(value) == 1; ++step) {
    const std::optional<Match> match = scaling.match(value);
    if (!match || (*match)["x"]->type != value->type) break;
    const Value& factor = (*match)["factor"];
    const double product = factor ? scale * scalar_value(factor) : scale / scalar_value((*match)["divisor"]);
    if (!std::isnormal(static_cast<float>(product))) break;
    scale = product;
    taken.push_back(std::exchange(value, (*match)["x"]));
  }
  return value;
}

Value flipped_if(bool flip, const Value& x) {
  if (!flip) return x;
  const graph::OriginScope scope(x->is(ops::kTranspose) ? x->origin : graph::Origin());
  return transposed(x, swap_last_perm(x->rank()));
}

// Null if the batch axes are decided at run time.
Value with_batch_of(const Value& operand, const Value& scores) {
  Shape shape(scores->shape().begin(), scores->shape().end() - 2);
  shape.insert(shape.end(), operand->shape().end() - 2, operand->shape().end());
  if (shape == operand->shape()) return operand;
  return broadcasts_plainly(operand->shape(), shape) ? ops::broadcast_to(operand, std::move(shape)) : nullptr;
}

// The bias, for scores of this shape. Older models flatten the batch axes, and part them again to add it.
Value bias_of(const Match& match, const Shape& scores) {
  const Value& bias = match["bias"];
  if (match["parted"] == nullptr) return bias;
  const Shape& parted = match["parted"]->shape();
  if (parted.size() < 2 || !std::equal(scores.end() - 2, scores.end(), parted.end() - 2) ||
      !broadcasts_plainly(bias->shape(), parted))
    return nullptr;
  Shape wide = padded_to_rank(bias->shape(), std::ssize(parted));
  std::copy(parted.begin(), parted.end() - 2, wide.begin());
  Shape flat = scores;
  std::copy(wide.end() - 2, wide.end(), flat.end() - 2);
  return ops::reshape(ops::broadcast_to(bias, std::move(wide)), std::move(flat));
}

// False if a mask does not fit the scores.
bool set_masks(const Match& match, const Shape& scores, ops::Attention& attention) {
  if (match["fill"]) {
    attention.keep = match["keep"] ? match["keep"] : ops::apply(kNot, {match["drop"]});
    attention.fill = scalar_value(match["fill"]);
  }
  if (match["bias"] == nullptr) return true;
  const std::optional<Number> uniform = uniform_value(match["bias"]);
  if (uniform && uniform->as_double() == 0) return true;
  attention.bias = bias_of(match, scores);
  return attention.bias != nullptr;
}

Value raise_attention(const Match& match, const Uses& uses) {
  const Value& root = match.root();
  ops::Attention attention{.nan_to_zero = match["zeroed"] != nullptr};
  Values taken;
  const Value products = unscaled(match["scaled"], uses, attention.scale, taken);
  if (!products->is(ops::kMatmul) || root->attrs.flag("transpose_a") || root->rank() != products->rank())
    return nullptr;
  taken.push_back(products);
  taken.insert(taken.end(), match.calls().begin(), match.calls().end());
  const Shape& scores = products->shape();
  if (match["softmax"]->shape() != scores || root->inputs[0]->shape() != scores ||
      !uses.only_feed(taken, root) || !set_masks(match, scores, attention))
    return nullptr;

  const Value q = unscaled(products->inputs[0], uses, attention.scale, taken);
  const Value k = unscaled(products->inputs[1], uses, attention.scale, taken);
  attention.q = with_batch_of(flipped_if(products->attrs.flag("transpose_a"), q), products);
  attention.k = with_batch_of(flipped_if(!products->attrs.flag("transpose_b"), k), products);
  attention.v = with_batch_of(flipped_if(root->attrs.flag("transpose_b"), root->inputs[1]), products);
  if (!attention.q || !attention.k || !attention.v) return nullptr;
  const graph::OriginScope scope(pattern::replacement_origin(taken));
  return ops::attention(attention);
}

}  // namespace

Rules attention_rules() {
  const Pattern scaled = any("scaled");
  const Pattern fill = pattern::scalar().as("fill");
  const Pattern masked = either(
      {map_of(kSelect, {any("keep"), scaled, fill}), map_of(kSelect, {any("drop"), fill, scaled}), scaled});
  const Pattern parted = call(ops::kReshape, {masked}).as("parted");
  const Pattern scores = either({map_of(kAdd, {masked, any("bias")}),
                                 call(ops::kReshape, {map_of(kAdd, {parted, any("bias")})}), masked});
  const auto is_over_last_axis = [](const Value& node) {
    return node->attrs.get<Ints>("axes") == Ints{node->rank() - 1};
  };
  const Pattern softmax = call(ops::kSoftmax, {scores}).where(is_over_last_axis).as("softmax");
  const Pattern is_nan = map_of(kNotEqual, {any("softmax"), any("softmax")});
  const Pattern zeroed = map_of(kSelect, {is_nan, pattern::scalar(0), softmax}).as("zeroed");
  const Pattern attention = call(ops::kMatmul, {either({softmax, zeroed}), any()});
  return {{"attention", attention.with_dtype(DType::kF32), raise_attention}};
}

}  // namespace onefold::passes
