#include "onnx/operators/matmul.h"

#include "ops/algorithms.h"
#include "ops/broadcast.h"
#include "ops/matmul.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

Values matmul(Node& node) { return {product_of(node.input(0), node.input(1), false, false)}; }

Value gemm(Node& node, const Value& a) {
  ops::require_same_dtype(node.input(0), node.input(1));
  const Value b = widen(node.input(1));
  if (b->rank() != 2) throw InvalidModel("B must be a matrix, not {}", node.input(1)->type.str());
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  // The factors are floats even where the matrices are not.
  const DType dtype = is_float(a->dtype()) || (alpha == 1 && beta == 1) ? a->dtype() : DType::kF64;
  Value product = as_type(product_of(a, b, node.flag("transA"), node.flag("transB")), dtype) * alpha;
  const Value c = node.optional_input(2);
  if (!c || beta == 0) return product;
  ops::require_same_dtype(node.input(0), c);
  ops::require_broadcast(node.checks(), c->shape(), product->shape());
  return product + as_type(c, dtype) * beta;
}

Value gemm_of_matrices(Node& node, const Value& a) {
  node.ignore({"broadcast"});
  if (a->rank() != 2) throw InvalidModel("A must be a matrix, not {}", node.input(0)->type.str());
  return gemm(node, a);
}

// Each row meets the matrices of the groups that it selects.
Value grouped_matmul(Node& node, const Value& x) {
  const Value& groups = node.input(2);
  ops::require_length(x->rank(), 2, "the input's shape");
  ops::require_length(node.input(1)->rank(), 3, "the weights' shape");
  ops::require_length(groups->rank(), 2, "the shape of the indices");
  const auto selected = [&](size_t position) { return widen(ops::take(node.input(position), groups, 0)); };
  Value product = ops::prim::contract(x, selected(1), {0, 3},
                                      node.flag("transB") ? Ints{0, 1, 2, 3} : Ints{0, 1, 3, 2}, 3);
  return node.has_input(3) ? product + with_shape(selected(3), product->shape()) : product;
}

Values det(Node& node) { return {ops::determinant(node.input(0))}; }

constexpr auto kRows = std::to_array<Row>({
    {"Det", 11, det},
    {"Gemm", 1, formula<gemm_of_matrices>},
    {"Gemm", 29, formula<gemm>},
    {"GroupedMatMul", 29, formula<grouped_matmul>},
    {"MatMul", 1, matmul},
});

}  // namespace

Value product_of(const Value& a, const Value& b, bool transpose_a, bool transpose_b) {
  const Value product = ops::matmul(a->rank() == 1 ? with_shape(a, {1, a->shape()[0]}) : a,
                                    b->rank() == 1 ? with_shape(b, {b->shape()[0], 1}) : b,
                                    transpose_a && a->rank() != 1, transpose_b);
  Shape shape = product->shape();
  if (a->rank() == 1) shape.erase(shape.end() - 2);
  if (b->rank() == 1) shape.pop_back();
  return with_shape(product, std::move(shape));
}

std::span<const Row> matmul_rows() { return kRows; }

}  // namespace onefold::onnx
