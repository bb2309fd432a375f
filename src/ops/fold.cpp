// Affine views cost nothing here: they only change the strides at which a tensor is read. Elements move when
// something needs them dense, and the root's move straight to where they are wanted.
#include "ops/fold.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/integer.h"
#include "graph/function.h"
#include "graph/structure.h"
#include "ops/convert_dense.h"
#include "ops/packed_weights.h"
#include "ops/primitives.h"
#include "ops/reference.h"
#include "ops/results.h"
#include "ops/strided.h"

namespace onefold::ops {
namespace {

// Element i lies at offset + sum(i * strides), in elements.
struct Layout {
  int64_t offset = 0;
  Ints strides;
};

Layout dense_layout(const Ints& shape) {
  Layout layout{0, Ints(shape.size())};
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0; stride = checked_mul(stride, shape[i])) layout.strides[i] = stride;
  return layout;
}

// The layout, over `shape`, of reading `source` at `index`, if that is affine.
std::optional<Layout> compose(const Layout& source, const sym::Exprs& index, const Ints& shape) {
  sym::Expr position = source.offset;
  for (size_t i = 0; i < index.size(); ++i) position = position + index[i] * source.strides[i];
  Layout layout{position.offset(), Ints(shape.size())};
  for (const sym::Term& term : position.terms()) {
    if (term.factors.size() != 1 || term.factors[0]->kind != sym::Atom::Kind::kIndex) return std::nullopt;
    layout.strides.at(term.factors[0]->id - 1) = term.coefficient;
  }
  return layout;
}

struct Array {
  DType dtype = DType::kF32;
  Ints shape;
  Bytes bytes;
  Layout layout;

  static Array of(const Tensor& tensor) {
    return {tensor.dtype(), tensor.shape(), tensor.bytes(), dense_layout(tensor.shape())};
  }
  std::byte* start() const { return bytes.mutable_data() + (layout.offset * byte_size(dtype)); }

  bool is_dense() const {
    const Ints dense = dense_layout(shape).strides;
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] != 1 && layout.strides[i] != dense[i]) return false;
    }
    return true;
  }

  // The same bytes, read in another way.
  Array viewed(Ints new_shape, Layout new_layout) const {
    int64_t first = new_layout.offset;
    int64_t last = new_layout.offset;
    for (size_t i = 0; i < new_shape.size(); ++i) {
      (new_layout.strides[i] < 0 ? first : last) += (new_shape[i] - 1) * new_layout.strides[i];
    }
    ONEFOLD_CHECK(first >= 0 && std::cmp_less(last * byte_size(dtype), bytes.size()));
    return {dtype, std::move(new_shape), bytes, std::move(new_layout)};
  }

  // The positions [begin, begin + size) of one axis.
  Array section(size_t axis, int64_t begin, int64_t size) const {
    Array part = *this;
    part.shape[axis] = size;
    if (size != 0) part.layout.offset += begin * layout.strides[axis];
    return part;
  }
};

// `from` has the shape of `to`, or rank 0.
std::vector<StridedLoop> loops_between(const Array& from, const Array& to) {
  const int64_t width = byte_size(to.dtype);
  std::vector<StridedLoop> loops;
  for (size_t i = 0; i < to.shape.size(); ++i) {
    loops.push_back(
        {to.shape[i], from.shape.empty() ? 0 : from.layout.strides[i] * width, to.layout.strides[i] * width});
  }
  return loops;
}

void copy(const Array& from, const Array& to) {
  copy_strided(loops_between(from, to), byte_size(to.dtype), from.start(), to.start());
}

Tensor dense(const Array& array) {
  if (array.is_dense()) {
    const int64_t width = byte_size(array.dtype);
    return {array.dtype, array.shape,
            array.bytes.slice(array.layout.offset * width, element_count(array.shape) * width)};
  }
  Tensor tensor(array.dtype, array.shape);
  copy(array, Array::of(tensor));
  return tensor;
}

// One node's evaluation. If its elements have to be written, they go to `destination` where there is one.
class Step {
 public:
  Step(const graph::Node& node, std::vector<Array> inputs, std::byte* destination)
      : node_(node),
        inputs_(std::move(inputs)),
        shape_(values_of(node.shape(), {})),
        destination_(destination) {}

  Array run() const {
    if (element_count(shape_) == 0) return output();
    if (node_.is(prim::kView)) return view();
    if (node_.is(prim::kPad)) return pad();
    if (node_.is(prim::kConcat)) return concat();
    if (node_.is(prim::kConvert) && inputs_[0].dtype == node_.dtype()) return inputs_[0];
    if (node_.is(prim::kConvert) && has_dense_conversion(inputs_[0].dtype, node_.dtype())) return convert();
    if (node_.is(prim::kMap) && node_.dtype() == DType::kF32 && has_float32_loop(prim::scalar_op(node_))) {
      return float32_map();
    }
    if (node_.is(prim::kContract) && node_.dtype() == DType::kF32 && node_.rank() > 0) {
      const int64_t last = node_.rank() - 1;
      const auto& a_loops = node_.attrs.get<Ints>("a_loops");
      const auto& b_loops = node_.attrs.get<Ints>("b_loops");
      if (std::ranges::count(a_loops, last) == 0 && !b_loops.empty() && b_loops.back() == last)
        return float32_contraction();
    }
    return by_reference();
  }

 private:
  Array output() const {
    if (destination_ == nullptr) return Array::of(Tensor(node_.dtype(), shape_));
    const size_t size = element_count(shape_) * byte_size(node_.dtype());
    return Array::of(Tensor(node_.dtype(), shape_, Bytes(nullptr, destination_, size)));
  }

  Array view() const {
    const Array& x = inputs_[0];
    const auto& index = node_.attrs.get<sym::Exprs>("index");
    if (const auto layout = compose(x.layout, index, shape_)) return x.viewed(shape_, *layout);
    // Merging axes that are not adjacent in memory is not affine to read, but is to write.
    if (node_.attrs.has("inverse")) {
      if (const auto layout =
              compose(dense_layout(shape_), node_.attrs.get<sym::Exprs>("inverse"), x.shape)) {
        Array out = output();
        copy(x, out.viewed(x.shape, *layout));
        return out;
      }
    }
    if (const auto layout = compose(dense_layout(x.shape), index, shape_)) {
      return Array::of(dense(x)).viewed(shape_, *layout);
    }
    return by_reference();
  }

  // Fills the borders of one axis after another, and narrows down to the place of the data.
  Array pad() const {
    const Ints before = values_of(node_.attrs.get<Shape>("before"), {});
    Array out = output();
    Array inside = out;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const int64_t end = before[axis] + inputs_[0].shape[axis];
      copy(inputs_[1], inside.section(axis, 0, before[axis]));
      copy(inputs_[1], inside.section(axis, end, shape_[axis] - end));
      inside = inside.section(axis, before[axis], inputs_[0].shape[axis]);
    }
    copy(inputs_[0], inside);
    return out;
  }

  Array concat() const {
    const int64_t axis = node_.attrs.get<int64_t>("axis");
    Array out = output();
    int64_t begin = 0;
    for (const Array& part : inputs_) {
      copy(part, out.section(axis, begin, part.shape[axis]));
      begin += part.shape[axis];
    }
    return out;
  }

  Array float32_map() const {
    Array out = output();
    copy(inputs_.front(), out);
    const Array& operand = inputs_.size() == 1 ? out : inputs_.back();
    apply_strided(prim::scalar_op(node_), loops_between(operand, out), operand.start(), out.start());
    return out;
  }

  // Each row of the result is a sum of rows of b, each times one element of a.
  Array float32_contraction() const {
    const Tensor a = dense(inputs_[0]);
    const Tensor b = dense(inputs_[1]);
    Array out = output();
    std::fill_n(out.start(), element_count(shape_) * sizeof(float), std::byte{0});
    Ints extents = values_of(prim::loop_extents(node_), {});
    const int64_t row = std::exchange(extents[shape_.size() - 1], 1);
    Ints out_loops(shape_.size());
    std::iota(out_loops.begin(), out_loops.end(), 0);
    const Ints strides = dense_layout(extents).strides;
    for (int64_t step = 0; step < element_count(extents); ++step) {
      const auto offset = [&](const Ints& loops, const Ints& shape) {
        int64_t flat = 0;
        for (size_t i = 0; i < loops.size(); ++i)
          flat = (flat * shape[i]) + (step / strides[loops[i]] % extents[loops[i]]);
        return flat;
      };
      add_scaled(static_cast<float>(a.at(offset(node_.attrs.get<Ints>("a_loops"), a.shape())).as_double()),
                 b.bytes().data() + (offset(node_.attrs.get<Ints>("b_loops"), b.shape()) * sizeof(float)),
                 out.start() + (offset(out_loops, shape_) * sizeof(float)), row);
    }
    return out;
  }

  Array convert() const {
    Array out = output();
    convert_dense(dense(inputs_[0]), node_.dtype(), out.start());
    return out;
  }

  Array by_reference() const {
    std::vector<Tensor> tensors;
    tensors.reserve(inputs_.size());
    for (const Array& input : inputs_) tensors.push_back(dense(input));
    return Array::of(evaluate_primitive(node_, tensors, {}));
  }

  const graph::Node& node_;
  std::vector<Array> inputs_;
  Ints shape_;
  std::byte* destination_;
};

Array compute(const Value& root, std::byte* destination) {
  ONEFOLD_CHECK(root->type.is_tensor());
  const Value expanded = graph::expand_fully(root, {});
  const Values nodes = graph::post_order({expanded});
  Results<Array> results(nodes);
  for (const Value& node : std::span(nodes).first(nodes.size() - 1)) {
    results.set(node, Step(*node, results.take_inputs(*node), nullptr).run());
  }
  return Step(*expanded, results.take_inputs(*expanded), destination).run();
}

}  // namespace

Tensor fold(const Value& root) {
  if (root->is(kPackedWeights)) {
    Tensor words(root->dtype(), values_of(root->shape(), {}));
    write_packed_weights(*root, words.bytes().mutable_data());
    return words;
  }
  if (const Tensor* value = graph::constant_value(root)) return *value;
  return dense(compute(root, nullptr));
}

void fold_into(const Value& root, std::byte* destination) {
  if (root->is(kPackedWeights)) {
    write_packed_weights(*root, destination);
    return;
  }
  const Array result = compute(root, destination);
  if (result.start() == destination) return;
  const size_t size = element_count(result.shape) * byte_size(result.dtype);
  copy(result, Array::of(Tensor(result.dtype, result.shape, Bytes(nullptr, destination, size))));
}

}  // namespace onefold::ops
