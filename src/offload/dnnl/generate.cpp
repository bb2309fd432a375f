// Each composite becomes one step of the recipe.
#include <algorithm>
#include <unordered_map>

#include "base/archive.h"
#include "offload/dnnl/dnnl.h"
#include "offload/dnnl/recipe.h"
#include "offload/tables.h"
#include "ops/convolution.h"
#include "ops/fold.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/rules.h"
#include "ops/shape.h"
#include "passes/regions.h"
#include "passes/standard.h"
#include "pattern/declines.h"

namespace onefold::offload::dnnl {
namespace {

using graph::Shape;
using Kind = Step::Kind;

sym::Expr product(const Shape& shape, int64_t begin, int64_t end) {
  return sym::product({shape.begin() + begin, shape.begin() + end});
}

// The sizes before an axis, along it and after it.
Shape around(const Shape& shape, int64_t axis) {
  return {product(shape, 0, axis), shape[axis], product(shape, axis + 1, std::ssize(shape))};
}

void set_activation(const Value& node, Step& step) {
  using enum Step::Activation;
  step.activation = kTanh;
  if (node->is(ops::kRelu)) step.activation = kRelu;
  if (ops::as_scalar_op(*node->op) == scalar::Op::kSigmoid) step.activation = kSigmoid;
  if (node->is(ops::kGelu)) step.activation = node->attrs.flag("tanh") ? kGeluTanh : kGeluErf;
  if (!node->is(ops::kClip)) return;
  step.activation = kClip;
  step.low = static_cast<float>(passes::scalar_value(node->inputs[1]));
  step.high = static_cast<float>(passes::scalar_value(node->inputs[2]));
}

class Translator {
 public:
  explicit Translator(graph::ExternalCode& code) : code_(code), sizes_(code) {}

  Recipe run(const graph::Function& region, const pattern::Table& entries) {
    Recipe recipe;
    for (const Value& param : region.params) numbers_.emplace(param, std::ssize(numbers_));
    inputs_ = std::ssize(region.params);
    for (const Value& node : region.nodes) {
      if (node->is(graph::kConstant) || (node->is(graph::kTuple) && node == region.result)) continue;
      const auto entry = std::ranges::find(entries, passes::composite_name(*node), &pattern::Entry::name);
      if (entry == entries.end()) refuse(node);
      const Value root = graph::inline_call(*node->attrs.get<graph::FunctionPtr>("callee"), node->inputs);
      numbers_[root] = numbers_[node] = kFirstResult + std::ssize(recipe.steps);
      const auto add_step = [&](const Match& match) {
        if (pattern::objection(*entry, match)) return false;
        recipe.steps.push_back(step_for(match));
        return true;
      };
      if (!entry->pattern.match(root, add_step)) refuse(root);
    }
    for (const Value& result : results_of(region))
      recipe.results.push_back(view(result, {sym::product(result->shape())}));
    return recipe;
  }

 private:
  // The count of constants is not known until the end, and nothing needs the numbers to be dense.
  static constexpr int64_t kFirstResult = int64_t{1} << 32;

  View view(const Value& value, const Shape& dims) {
    if (!numbers_.contains(value)) {
      numbers_[value] = inputs_ + std::ssize(code_.constants);
      code_.constants.push_back(ops::fold(value));
    }
    return {numbers_[value], sizes_.add(dims), ops::range(0, std::ssize(dims))};
  }

  View vector(const Value& value) { return view(value, {sym::product(value->shape())}); }

  // oneDNN always names the channels second.
  View image(const Value& value, bool channels_last) {
    View result = view(value, value->shape());
    if (!channels_last) return result;
    std::rotate(result.dims.begin() + 1, result.dims.end() - 1, result.dims.end());
    std::rotate(result.order.begin() + 1, result.order.begin() + 2, result.order.end());
    return result;
  }

  View matrices(const Value& value, int64_t rank, bool transposed) {
    View result = view(value, passes::padded_to_rank(value->shape(), rank));
    if (!transposed) return result;
    std::swap(result.dims[rank - 2], result.dims[rank - 1]);
    std::swap(result.order[rank - 2], result.order[rank - 1]);
    return result;
  }

  Step sliding(Kind kind, const Value& layer, const Value& root) {
    const ops::Window window = ops::window_of(layer->attrs);
    return {.kind = kind,
            .data = image(layer->inputs[0], window.channels_last),
            .result = image(root, window.channels_last),
            .strides = window.strides,
            .dilations = window.dilations,
            .pad_before = sym::constants(window.pad_before).value_or(Ints()),
            .pad_after = sym::constants(window.pad_after).value_or(Ints())};
  }

  Step convolution(const Value& layer, const Value& root) {
    Step step = sliding(Kind::kConvolution, layer, root);
    Shape filters = layer->inputs[1]->shape();
    if (const int64_t groups = layer->attrs.get<int64_t>("groups"); groups > 1) {
      filters[0] = sym::floor_div(filters[0], groups);
      filters.insert(filters.begin(), groups);
    }
    step.weights = view(layer->inputs[1], filters);
    return step;
  }

  Step matmul(const Value& layer, const Value& root) {
    const Value& a = layer->inputs[0];
    const bool swap_a = layer->attrs.flag("transpose_a");
    const bool is_dense = layer->inputs[1]->rank() == 2 && !swap_a;
    const auto rows = [&](const Value& x) {
      return view(x, {product(x->shape(), 0, x->rank() - 1), x->shape().back()});
    };
    const int64_t rank = is_dense ? 2 : root->rank();
    return {.kind = Kind::kMatmul,
            .data = is_dense ? rows(a) : matrices(a, rank, swap_a),
            .weights = matrices(layer->inputs[1], rank, layer->attrs.flag("transpose_b")),
            .result = is_dense ? rows(root) : matrices(root, rank, false)};
  }

  Step layer_with_post_operations(const Match& match) {
    const Value& layer = match["layer"];
    const bool is_product = layer->is(ops::kMatmul);
    Step step = is_product ? matmul(layer, match.root()) : convolution(layer, match.root());
    if (match["bias"]) {
      const Shape line{layer->shape()[channels_of(*layer)]};
      step.bias = view(ops::broadcast_to(bias_vector(match), line),
                       passes::padded_to_rank(line, is_product ? std::ssize(step.result.dims) : 1));
    }
    if (match["residual"])
      step.residual = {vector(match["residual"]).value, step.result.dims, step.result.order};
    if (match["activation"]) set_activation(match["activation"], step);
    return step;
  }

  Step pool(const Value& node) {
    Step step = sliding(node->op->name.starts_with("max") ? Kind::kMaxPool : Kind::kAvgPool, node, node);
    const auto& size = node->attrs.get<Ints>("size");
    step.window = sizes_.add(Shape(size.begin(), size.end()));
    step.count_padding = uint8_t{node->attrs.flag("count_padding")};
    return step;
  }

  Step global_pool(const Value& node) {
    const Value& x = node->inputs[0];
    const Ints ones(x->rank() - 2, 1);
    Shape pooled = x->shape();
    std::fill(pooled.begin() + 2, pooled.end(), 1);
    return {.kind = Kind::kAvgPool,
            .data = image(x, false),
            .result = view(node, pooled),
            .window = sizes_.add(Shape(x->shape().begin() + 2, x->shape().end())),
            .strides = ones,
            .dilations = ones,
            .pad_before = Ints(ones.size()),
            .pad_after = Ints(ones.size())};
  }

  Step normalization(const Value& node) {
    const Values& in = node->inputs;
    const int64_t axis = node->attrs.get<int64_t>("axis");
    const bool by_rows = node->is(ops::kLayerNorm);
    Shape dims = around(node->shape(), axis);
    if (by_rows) dims = {dims[0], dims[1] * dims[2]};
    if (!by_rows && axis == 1 && node->rank() <= 5) dims = node->shape();  // Keeps a convolution's layout.
    return {.kind = by_rows ? Kind::kLayerNorm : Kind::kBatchNorm,
            .data = view(in[0], dims),
            .weights = vector(in[1]),
            .bias = vector(in[2]),
            .mean = by_rows ? View() : vector(in[3]),
            .variance = by_rows ? View() : vector(in[4]),
            .result = view(node, dims),
            .epsilon = static_cast<float>(node->attrs.get<double>("epsilon"))};
  }

  Step step_for(const Match& match) {
    const Value& layer = match["layer"];
    if (layer->is(ops::kMatmul) || ops::is_conv(*layer)) return layer_with_post_operations(match);
    if (ops::is_pool(*layer)) return pool(layer);
    if (layer->is(ops::kMean)) return global_pool(layer);
    if (!layer->is(ops::kSoftmax)) return normalization(layer);
    const Shape dims = around(layer->shape(), layer->attrs.get<Ints>("axes")[0]);
    return {
        .kind = Kind::kSoftmax, .data = view(layer->inputs[0], dims), .result = view(layer, dims), .axis = 1};
  }

  graph::ExternalCode& code_;
  SizeList sizes_;
  int64_t inputs_ = 0;
  std::unordered_map<Value, int64_t> numbers_;
};

}  // namespace

graph::ExternalCode generate(const graph::FunctionPtr& region) {
  // PartitionGraph leaves bare operators.
  const pattern::Table entries = table();
  const graph::Module grouped = passes::fuse_ops_by_pattern(entries)(
      {.functions = {{"main", graph::make_function(region->params, region->result)}}});
  graph::ExternalCode code;
  code.code = to_archive(Translator(code).run(*grouped.main(), entries));
  return code;
}

}  // namespace onefold::offload::dnnl
