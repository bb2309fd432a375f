#include "ops/slicing.h"

#include "ops/shape.h"

namespace onefold::ops {

using sym::Expr;

Value section(const Value& x, int64_t axis, const Expr& begin, const Expr& count) {
  Shape begins(x->rank());
  Shape shape = x->shape();
  begins[axis] = begin;
  shape[axis] = count;
  if (begin == 0 && shape == x->shape()) return x;
  return strided_slice(x, std::move(begins), std::move(shape), Ints(x->rank(), 1));
}

Value crop(const Value& x, Shape& before, Shape& after) {
  Shape begin(x->rank());
  Shape shape = x->shape();
  for (int64_t i = 0; i < x->rank(); ++i) {
    begin[i] = sym::max(-before[i], 0);
    shape[i] = shape[i] - begin[i] - sym::max(-after[i], 0);
    before[i] = sym::max(before[i], 0);
    after[i] = sym::max(after[i], 0);
  }
  return shape == x->shape() ? x : strided_slice(x, std::move(begin), std::move(shape), Ints(x->rank(), 1));
}

Value pad_or_crop(const Value& x, const Value& fill, Shape before, Shape after) {
  // Padding comes first, since a crop may reach into the padding of the other side.
  const auto take_positive = [](Shape& amounts) {
    Shape positive;
    for (Expr& amount : amounts) {
      positive.push_back(sym::max(amount, 0));
      amount = sym::min(amount, 0);
    }
    return positive;
  };
  const Shape low = take_positive(before);
  const Shape high = take_positive(after);
  const Shape none(x->rank());
  return crop(low == none && high == none ? x : prim::pad(x, fill, low, high), before, after);
}

}  // namespace onefold::ops
