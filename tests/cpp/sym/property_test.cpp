// Random expressions, each with its value at many points by plain integer arithmetic.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>

#include "sym/expr.h"

namespace onefold::sym {
namespace {

constexpr int kTrials = 4000;
constexpr int kPoints = 40;

int64_t plain_floor_div(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

struct Sample {
  Expr expr;
  // Nothing at a point where a divisor is not positive, since the value is then free.
  std::array<std::optional<int64_t>, kPoints> values;
};

class Sampler {
 public:
  explicit Sampler(unsigned seed) : random_(seed) {
    const Expr n = symbol("n");
    const Expr m = symbol("m");
    variables_ = {n, m, index("i", 4), index("j", 24), index("k", n), index("l", n * m + 2)};
    for (auto& point : points_) {
      point["n"] = draw(1, 9);
      point["m"] = draw(0, 5);
      point["i"] = draw(0, 3);
      point["j"] = draw(0, 23);
      point["k"] = draw(0, point["n"] - 1);
      point["l"] = draw(0, (point["n"] * point["m"]) + 1);
    }
  }

  int64_t draw(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  int64_t value(const Expr& e, int point) const {
    return evaluate(e, [&](const Atom& atom) { return points_[point].at(atom.name); });
  }

  Sample sample(int depth) {
    if (depth == 0) return leaf(draw(0, 3) == 0 ? Expr(draw(-8, 8)) : variables_[draw(0, 5)] * draw(1, 4));
    const int64_t kind = draw(0, 9);
    const Sample a = sample(depth - 1);
    const Sample b = kind < 3 ? divisor() : sample(static_cast<int>(draw(0, depth - 1)));
    Sample result{combine(kind, a.expr, b.expr), {}};
    for (int point = 0; point < kPoints; ++point) {
      const auto x = a.values[point];
      const auto y = b.values[point];
      if (x && y && (kind >= 3 || *y > 0)) result.values[point] = combine_plainly(kind, *x, *y);
    }
    return result;
  }

 private:
  Sample leaf(const Expr& e) const {
    Sample result{e, {}};
    for (int point = 0; point < kPoints; ++point) result.values[point] = value(e, point);
    return result;
  }

  Sample divisor() {
    const Expr n = variables_[0];
    const Expr m = variables_[1];
    const Exprs symbolic{n,         n * 2,    m, n * m, m + 1, n * 2 + m, n - 1, floor_div(n + 1, 2),
                         min(n, 4), max(m, 1)};
    return leaf(draw(0, 1) == 0 ? Expr(draw(1, 12)) : symbolic[draw(0, std::ssize(symbolic) - 1)]);
  }

  static Expr combine(int64_t kind, const Expr& a, const Expr& b) {
    switch (kind) {
      case 0:
        return floor_div(a, b);
      case 1:
        return ceil_div(a, b);
      case 2:
        return mod(a, b);
      case 3:
        return min(a, b);
      case 4:
        return max(a, b);
      case 5:
        return indicator_equal(a, b);
      case 6:
        return a * b;
      case 7:
        return a - b;
      default:
        return a + b;
    }
  }

  static int64_t combine_plainly(int64_t kind, int64_t a, int64_t b) {
    switch (kind) {
      case 0:
        return plain_floor_div(a, b);
      case 1:
        return -plain_floor_div(-a, b);
      case 2:
        return ((a % b) + b) % b;
      case 3:
        return std::min(a, b);
      case 4:
        return std::max(a, b);
      case 5:
        return static_cast<int64_t>(a == b);
      case 6:
        return a * b;
      case 7:
        return a - b;
      default:
        return a + b;
    }
  }

  std::mt19937 random_;
  Exprs variables_;
  std::array<std::map<std::string, int64_t>, kPoints> points_;
};

TEST(SymProperty, SimplificationKeepsTheValue) {
  Sampler sampler(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    const Sample sample = sampler.sample(1 + (trial % 4));
    for (int point = 0; point < kPoints; ++point) {
      const int64_t found = sampler.value(sample.expr, point);
      ASSERT_EQ(found, sample.values[point].value_or(found))
          << "trial " << trial << ": " << sample.expr.str();
    }
  }
}

TEST(SymProperty, ProofsNeverLie) {
  Sampler sampler(2);
  int tight_proofs = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Sample sample = sampler.sample(1 + (trial % 3));
    std::vector<int64_t> values;
    for (const auto& value : sample.values) {
      if (value) values.push_back(*value);
    }
    if (values.empty()) continue;
    const auto [low, high] = std::ranges::minmax(values);
    ASSERT_FALSE(prove_less(low, sample.expr)) << sample.expr.str() << " can be " << low;
    ASSERT_FALSE(prove_less(sample.expr, high)) << sample.expr.str() << " can be " << high;
    tight_proofs += static_cast<int>(prove_less_equal(low, sample.expr));
  }
  EXPECT_GT(tight_proofs, kTrials / 4);  // A prover that always gave up would not lie either.
}

TEST(SymProperty, SubstitutionAgreesWithEvaluation) {
  Sampler sampler(3);
  for (int trial = 0; trial < kTrials / 2; ++trial) {
    const Sample sample = sampler.sample(3);
    const int point = trial % kPoints;
    if (!sample.values[point]) continue;
    Bindings bindings;
    for_each_variable(sample.expr, [&](const AtomPtr& atom) {
      if (sampler.draw(0, 1) == 0) bindings.emplace_back(Expr(atom), sampler.value(Expr(atom), point));
    });
    ASSERT_EQ(sampler.value(substitute(sample.expr, bindings), point), sample.values[point])
        << sample.expr.str();
  }
}

TEST(SymProperty, FlatteningAndUnflatteningCancel) {
  std::mt19937 random(4);
  const Exprs sizes{1, 2, 3, 8, 12, 64, symbol("n"), symbol("m"), symbol("n") * 2, symbol("m") + 1};
  for (int trial = 0; trial < 500; ++trial) {
    Exprs shape(1 + (random() % 4));
    for (Expr& size : shape) size = sizes[random() % sizes.size()];
    const Exprs at = axes(shape);
    ASSERT_EQ(to_string(unflatten(flatten(at, shape), shape)), to_string(at)) << to_string(shape);
    const Expr offset = axes({product(shape)})[0];
    ASSERT_EQ(flatten(unflatten(offset, shape), shape), offset) << to_string(shape);
  }
}

}  // namespace
}  // namespace onefold::sym
