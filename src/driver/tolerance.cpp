#include "driver/tolerance.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "base/error.h"
#include "ops/primitives.h"

namespace onefold::driver {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();
// How much further than the disturbed reference a result may lie.
constexpr double kMargin = 4;

// The share of its value by which a disturbance moves a result. A wide float gathers the errors of a whole
// sum, and so moves by 32 units in the last place; a 16-bit one rounds once, and moves by one.
double disturbance_of(DType dtype) {
  if (dtype == DType::kBF16) return 0x1p-7;
  if (dtype == DType::kF16) return 0x1p-10;
  return dtype == DType::kF32 ? 0x1p-18 : 0x1p-47;
}

bool rounds(const graph::Node& node) {
  using enum scalar::Op;
  if (!is_float(node.dtype())) return false;
  if (!node.is(ops::prim::kMap) && !node.is(ops::prim::kReduce)) return node.is(ops::prim::kContract);
  constexpr std::array kExact{kSelect, kMinimum, kMaximum, kLarger, kNegative, kAbs};
  return std::ranges::find(kExact, ops::prim::scalar_op(node)) == kExact.end();
}

// Moves each element up or down at random. With the other sign, each moves the other way, so a value near a
// step crosses it in one of the two runs. Round numbers, such as counts and positions, are taken to be exact.
ops::Adjust disturber(double sign) {
  return [sign, coin = std::mt19937(0)](const graph::Node& node, const Tensor& result) mutable {
    if (!rounds(node)) return;
    const double step = sign * disturbance_of(node.dtype());
    for (int64_t i = 0, size = result.size(); i < size; ++i) {
      const double value = result.at(i).as_double();
      const double factor = (coin() & 1) != 0 ? 1 + step : 1 - step;
      if (value * 16 != std::floor(value * 16))
        result.set(i, Number::from_double(node.dtype(), value * factor));
    }
  };
}

double difference(const Number& found, const Number& wanted) {
  if (is_integer(wanted.type())) {
    // A double cannot tell all large integers apart.
    if (found.as_int() == wanted.as_int()) return 0;
    return std::max(std::abs(found.as_double() - wanted.as_double()), 1.0);
  }
  const double a = found.as_double();
  const double b = wanted.as_double();
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kEndless;
}

bool same_type(const Tensor& a, const Tensor& b) { return a.dtype() == b.dtype() && a.shape() == b.shape(); }

std::string index_text(int64_t place, Ints shape) {
  for (size_t axis = shape.size(); axis-- > 0;) place /= std::exchange(shape[axis], place % shape[axis]);
  return to_string(shape);
}

}  // namespace

Tolerance::Tolerance(Reference reference, double bound)
    : reference_(std::move(reference)), bound_(bound), wanted_(reference_({})) {}

std::optional<Mismatch> Tolerance::compare(const std::vector<Tensor>& found) {
  if (found.size() != wanted_.size())
    return Mismatch{0, fmt::format("is one of {} results, not of {}", found.size(), wanted_.size())};
  for (size_t i = 0; i < found.size(); ++i) {
    const Tensor& wanted = wanted_[i];
    const DType dtype = wanted.dtype();
    if (!same_type(found[i], wanted)) {
      return Mismatch{i, fmt::format("is {}{}, not {}{}", name(found[i].dtype()), to_string(found[i].shape()),
                                     name(dtype), to_string(wanted.shape()))};
    }
    const Distance apart = distance(found[i], wanted);
    const double bound = is_float(dtype) ? std::max(bound_, 2 * disturbance_of(dtype)) : 0;
    if (apart.worst <= bound) continue;
    const Distance& natural = sensitivity()[i];
    if (apart.worst <= kMargin * natural.worst && apart.mean <= std::max(bound, kMargin * natural.mean))
      continue;
    return Mismatch{i, fmt::format("is off by {:.2g} of its largest magnitude: element {} is {}, not {}",
                                   apart.worst, index_text(apart.place, wanted.shape()),
                                   found[i].at(apart.place).str(), wanted.at(apart.place).str())};
  }
  return std::nullopt;
}

Tolerance::Distance Tolerance::distance(const Tensor& found, const Tensor& wanted) {
  Distance result;
  double scale = 0;
  const int64_t size = wanted.size();
  for (int64_t i = 0; i < size; ++i) {
    const Number value = wanted.at(i);
    if (std::isfinite(value.as_double())) scale = std::max(scale, std::abs(value.as_double()));
    const double apart = difference(found.at(i), value);
    result.mean += apart / static_cast<double>(size);
    if (apart > result.worst) std::tie(result.worst, result.place) = std::pair(apart, i);
  }
  if (scale == 0) return result;
  return {result.worst / scale, result.mean / scale, result.place};
}

const std::vector<Tolerance::Distance>& Tolerance::sensitivity() {
  if (!sensitivity_.empty()) return sensitivity_;
  sensitivity_.resize(wanted_.size());
  for (const double sign : {1, -1}) {
    std::vector<Tensor> moved;
    try {
      moved = reference_(disturber(sign));
    } catch (const InvalidInput&) {
      continue;  // A disturbed index has left its range, so this run measures nothing.
    }
    for (size_t i = 0; i < moved.size(); ++i) {
      if (!same_type(moved[i], wanted_[i])) continue;
      const Distance apart = distance(moved[i], wanted_[i]);
      sensitivity_[i] = {std::max(sensitivity_[i].worst, apart.worst),
                         std::max(sensitivity_[i].mean, apart.mean)};
    }
  }
  return sensitivity_;
}

}  // namespace onefold::driver
