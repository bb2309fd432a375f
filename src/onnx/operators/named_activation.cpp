#include "onnx/operators/named_activation.h"

#include <algorithm>
#include <cmath>

namespace onefold::onnx {

using enum scalar::Op;

Activation activation_named(std::string_view stated, Coefficients& alphas, Coefficients& betas) {
  const auto is = [&](std::string_view lower) {
    return std::ranges::equal(stated, lower, [](unsigned char a, char b) { return std::tolower(a) == b; });
  };
  const auto below = [](const Value& x, const Value& replacement) {
    return ops::where(less(x, like(x, 0)), replacement, x);
  };
  if (is("sigmoid")) return ops::sigmoid;
  if (is("relu")) return ops::relu;
  if (is("tanh")) return [](const Value& x) { return unary(kTanh, x); };
  if (is("softsign")) return [](const Value& x) { return x / (unary(kAbs, x) + 1); };
  if (is("softplus"))
    return [](const Value& x) { return ops::relu(x) + unary(kLog1p, unary(kExp, unary(kAbs, x) * -1)); };
  if (is("leakyrelu")) return [=, a = alphas.next(0.01)](const Value& x) { return below(x, x * a); };
  if (is("elu"))
    return [=, a = alphas.next(1)](const Value& x) { return below(x, (unary(kExp, x) - 1) * a); };
  if (is("thresholdedrelu"))
    return [a = alphas.next(1)](const Value& x) { return ops::where(less(like(x, a), x), x, like(x, 0)); };
  if (is("affine")) return [a = alphas.next(1), b = betas.next(0)](const Value& x) { return x * a + b; };
  if (is("scaledtanh"))
    return [a = alphas.next(1), b = betas.next(1)](const Value& x) { return unary(kTanh, x * b) * a; };
  if (is("hardsigmoid")) {
    return [a = alphas.next(0.2), b = betas.next(0.5)](const Value& x) {
      return ops::clip(x * a + b, like(x, 0), like(x, 1));
    };
  }
  if (is("hardswish"))
    return [](const Value& x) { return x * ops::clip(x / 6 + 0.5, like(x, 0), like(x, 1)); };
  if (is("clip")) {
    return [a = alphas.next(-INFINITY), b = betas.next(INFINITY)](const Value& x) {
      return ops::clip(x, like(x, a), like(x, b));
    };
  }
  if (is("selu")) {
    return [=, a = alphas.next(1.67326319), b = betas.next(1.05070102)](const Value& x) {
      return below(x, (unary(kExp, x) - 1) * a) * b;
    };
  }
  throw Unsupported("the activation {:?} is not supported", stated);
}

}  // namespace onefold::onnx
