// The window functions of signal processing.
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

constexpr auto kRows = std::to_array<Row>({
    {"BlackmanWindow", 17, blackman},
    {"HammingWindow", 17, fixed_hamming},
    {"HammingWindow", 29, hamming},
    {"HannWindow", 17, hann},
});

}  // namespace

std::span<const Row> signal_rows() { return kRows; }

}  // namespace onefold::onnx
