// The window functions and the filter banks of signal processing.
#include <numbers>

#include "onnx/element_type.h"
#include "onnx/operators/common.h"

namespace onefold::onnx {
namespace {

// The sum of coefficients[k] * cos(2 pi k n / period).
Values cosine_window(Node& node, std::initializer_list<double> coefficients) {
  const Expr size = only(node.sizes_input(0), "the size");
  const Value period = ops::size_value(DType::kF64, node.flag("periodic", true) ? size : size - 1);
  const Value turns = positions_along({size}, 0, DType::kF64) / period;
  Value sum = like(turns, 0);
  double frequency = 0;
  for (const double coefficient : coefficients) {
    sum = sum + unary(scalar::Op::kCos, turns * frequency) * coefficient;
    frequency += 2 * std::numbers::pi;
  }
  return {as_type(sum, dtype_of(node.integer("output_datatype", 1)))};
}

Values blackman(Node& node) { return cosine_window(node, {0.42, -0.5, 0.08}); }

Values fixed_hamming(Node& node) { return cosine_window(node, {25.0 / 46, -21.0 / 46}); }

Values hamming(Node& node) {
  return cosine_window(node, {node.real("alpha", 0.54F), -node.real("beta", 0.46F)});
}

Values hann(Node& node) { return cosine_window(node, {0.5, -0.5}); }

// Triangles whose corners are evenly spaced in mels, and are then rounded down to whole bins.
Values mel_weight_matrix(Node& node) {
  using enum scalar::Op;
  const Expr bands = only(node.sizes_input(0), "num_mel_bins");
  const Expr length = only(node.sizes_input(1), "dft_length");
  const Shape shape{sym::floor_div(length, 2) + 1, bands};
  const auto number = [&](size_t position) {
    return as_type(with_shape(node.input(position), {}), DType::kF64);
  };
  const auto pitch = [&](size_t position) { return unary(kLog1p, number(position) / 700); };
  const Value step = (pitch(4) - pitch(3)) / ops::size_value(DType::kF64, bands + 2);
  const auto corner = [&](int n) {
    // Relative to the lower edge, which then stays exact.
    const Value growth = unary(kExp, (positions_along(shape, 1, DType::kF64) + n) * step);
    const Value hertz = (number(3) + 700) * growth - 700;
    return unary(kFloor, hertz * ops::size_value(DType::kF64, length + 1) / number(2));
  };
  const Value bin = positions_along(shape, 0, DType::kF64);
  const Value peak = corner(1);
  const Value foot = ops::where(less(bin, peak), corner(0), corner(2));
  const Value height =
      binary(kMaximum, like(bin, 0), like(bin, 1) - unary(kAbs, bin - peak) / unary(kAbs, foot - peak));
  return {as_type(ops::where(equal(bin, peak), like(bin, 1), height),
                  dtype_of(node.integer("output_datatype", 1)))};
}

constexpr auto kRows = std::to_array<Row>({
    {"BlackmanWindow", 17, blackman},
    {"HammingWindow", 17, fixed_hamming},
    {"HammingWindow", 29, hamming},
    {"HannWindow", 17, hann},
    {"MelWeightMatrix", 17, mel_weight_matrix},
});

}  // namespace

std::span<const Row> signal_rows() { return kRows; }

}  // namespace onefold::onnx
