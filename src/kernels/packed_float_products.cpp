#include "kernels/packed_products.h"

namespace onefold::kernels {
namespace {

using loop::Expr;
using ops::kStepDepth;
using Step = PackedWeights::Step;
using enum scalar::Op;

constexpr int kVectors = PackedWeights::kVectors;

class FloatProducts final : public PackedProducts {
 public:
  FloatProducts(const PackedProductsSetting& setting, std::vector<DType> roundings)
      : s_(setting),
        b_(setting.builder),
        shape_{setting.target.vector_registers >= 32 ? 8 : 6, kVectors, setting.target.float_lanes()},
        roundings_(std::move(roundings)) {}

  std::string name() const override { return "float32"; }
  int tile_rows() const override { return shape_.rows; }
  int64_t chunk_steps() const override { return 8; }
  int64_t row_words() const override { return s_.steps * kStepDepth; }

  void prepare_row(const loop::Buffer& row, const Activations& activations) override {
    b_.loop("vector", row_words() / shape_.lanes, [&](const sym::Expr& vector) {
      const sym::Expr depth = vector * shape_.lanes + shape_.column(0);
      b_.store(row, depth, activations(depth));
    });
  }

  // Four running sums hide the latency of the additions.
  loop::Exprs sum_step(const loop::Buffer& row, const Step& step, const sym::Expr& number) override {
    Tile parts(b_, {4, kVectors, shape_.lanes});
    for_each_weight(step, [&](int depth, int v, const Expr& weight) {
      const Expr& sum = parts.at(depth % 4, v);
      b_.assign(sum, loop::multiply_add(loop::load(row, number * kStepDepth + depth), weight, sum));
    });
    loop::Exprs sums;
    for (int v = 0; v < kVectors; ++v)
      sums.push_back((parts.at(0, v) + parts.at(1, v)) + (parts.at(2, v) + parts.at(3, v)));
    return sums;
  }

  void decode(const StepLoop& chunk) override {
    decoded_ = b_.scratch("decoded", DType::kF32, chunk_steps() * kStepDepth * shape_.width());
    chunk([&](const Step& step, const sym::Expr& number) {
      for_each_weight(step, [&](int depth, int v, const Expr& weight) {
        b_.store(decoded_, (number * kStepDepth + depth) * shape_.width() + shape_.column(v), weight);
      });
    });
  }

  void add_step(Tile& tile, const std::vector<loop::Buffer>& rows, const sym::Expr& step,
                const sym::Expr& decoded) override {
    b_.loop("quad", ops::kStepQuads, [&](const sym::Expr& quad) {
      for (int j = 0; j < 4; ++j) {
        const sym::Expr depth = quad * 4 + j;
        tile.step([&](int r) { return loop::load(rows[r], step * kStepDepth + depth); }, decoded_,
                  (decoded * kStepDepth + depth) * shape_.width());
      }
    });
  }

 private:
  void for_each_weight(const Step& step, const std::function<void(int, int, const Expr&)>& visit) {
    const auto group = static_cast<int>(s_.weights.layout().group);
    for (int first = 0; first < kStepDepth; first += group) {
      for (int v = 0; v < kVectors; ++v) {
        const PackedWeights::Line line = s_.weights.line(b_, step, first, shape_.column(v));
        for (int depth = first; depth < first + group; depth += 4) {
          const Expr quad = b_.declare("quad", s_.weights.quad(step, depth / 4, shape_.column(v)));
          for (int j = 0; j < 4; ++j) visit(depth + j, v, weight_of(quad, j, line));
        }
      }
    }
  }

  Expr weight_of(const Expr& quad, int byte, const PackedWeights::Line& line) const {
    const Expr shifted = loop::apply(kRightShift, {quad, loop::constant(DType::kU32, 8 * byte)});
    const Expr number =
        loop::bitcast(loop::apply(kAnd, {shifted, loop::constant(DType::kU32, 255)}), DType::kI32);
    Expr weight = loop::multiply_add(loop::convert(number, DType::kF32), line.scale, line.bias);
    for (const DType dtype : roundings_) weight = loop::convert(weight, dtype);
    return weight;
  }

  PackedProductsSetting s_;
  loop::Builder& b_;
  TileShape shape_;
  std::vector<DType> roundings_;
  loop::Buffer decoded_;
};

}  // namespace

std::unique_ptr<PackedProducts> float_products(const PackedProductsSetting& setting,
                                               std::vector<DType> roundings) {
  return std::make_unique<FloatProducts>(setting, std::move(roundings));
}

}  // namespace onefold::kernels
