#include "ops/index_range.h"

#include <algorithm>

#include "base/error.h"
#include "ops/primitives.h"
#include "ops/reference.h"

namespace onefold::ops {
namespace {

constexpr int64_t kMostIndicesTried = int64_t{1} << 16;
constexpr size_t kMostCornerAxes = 8;

// Whether `holds` is true for the values of the axes that `e` mentions. The others stay 0.
bool holds_where_tried(const sym::Expr& e, const Shape& shape,
                       const std::function<bool(const sym::Expr&)>& holds) {
  sym::Exprs variables;
  Shape extents;
  for (const sym::Expr& variable : sym::axes(shape)) {
    if (!sym::depends_on(e, variable)) continue;
    variables.push_back(variable);
    extents.push_back(variable.atom()->a);
  }
  const bool everywhere = sym::product(extents).constant().value_or(kMostIndicesTried) < kMostIndicesTried;
  Ints counts(variables.size(), 1);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (everywhere || i < kMostCornerAxes) counts[i] = everywhere ? extents[i].offset() : 2;
  }
  bool result = true;
  for_each_index(counts, [&](const Ints& at) {
    sym::Exprs values(at.begin(), at.end());
    for (size_t i = 0; i < values.size() && !everywhere; ++i) values[i] = values[i] * (extents[i] - 1);
    result = result && holds(sym::substitute(e, sym::bind(variables, values)));
  });
  return result;
}

void require_within(const sym::Exprs& index, const Shape& at, const Shape& limits, const Ints& skipped = {}) {
  for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
    const sym::Expr& limit = limits[axis];
    if (std::ranges::count(skipped, axis) != 0) continue;
    if (sym::prove_nonnegative(index[axis]) && sym::prove_less(index[axis], limit)) continue;
    const auto may_fit = [&](const sym::Expr& value) {
      return !sym::prove_less(value, 0) && !sym::prove_less_equal(limit, value);
    };
    if (!holds_where_tried(index[axis], at, may_fit))
      throw InvalidModel("the index {} leaves an axis of size {}", index[axis].str(), limit.str());
  }
}

void require_inverse(const sym::Exprs& index, const sym::Exprs& inverse, const Shape& from, const Shape& to) {
  require_within(inverse, from, to);
  const sym::Exprs back = sym::substitute(inverse, sym::bind(sym::axes(from), index));
  const sym::Exprs axes = sym::axes(to);
  const auto may_be_zero = [](const sym::Expr& e) { return e.constant().value_or(0) == 0; };
  bool agree = may_be_zero(sym::product(from) - sym::product(to));
  // With symbolic sizes, it may be right only where the entry checks hold.
  for (size_t axis = 0; agree && axis < axes.size() && sym::constants(from) && sym::constants(to); ++axis)
    agree = holds_where_tried(back[axis] - axes[axis], to, may_be_zero);
  if (!agree)
    throw InvalidModel("{} is not the inverse of {}", sym::to_string(inverse), sym::to_string(index));
}

}  // namespace

void require_index_in_range(const graph::Node& node) {
  if ((!node.is(prim::kView) && !node.is(prim::kGather)) || sym::product(node.shape()) == 0) return;
  const Shape& from = node.inputs[0]->shape();
  const auto& index = node.attrs.get<sym::Exprs>("index");
  require_within(index, node.shape(), from, node.is(prim::kGather) ? node.attrs.get<Ints>("axes") : Ints());
  if (node.attrs.has("inverse"))
    require_inverse(index, node.attrs.get<sym::Exprs>("inverse"), from, node.shape());
}

}  // namespace onefold::ops
