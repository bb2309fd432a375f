// Nodes and operators. A node is immutable, has one value, and is typed when it is made.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attrs.h"
#include "graph/type.h"

namespace onefold::graph {

struct Node;
struct Op;
using Value = std::shared_ptr<const Node>;
using Values = std::vector<Value>;

// What must hold of the symbolic sizes and could not be proved. It is checked before each run.
struct Check {
  sym::Expr nonnegative;
  std::string message;
};

// The names of the source model's nodes that a node came from.
using Origin = std::vector<std::string>;

// An operator applied to its inputs, as a type rule or an expansion sees it.
class Call {
 public:
  Call(const Values& inputs, const Attrs& attrs) : inputs(inputs), attrs(attrs) {}

  // Throws InvalidModel if the input is absent or is no tensor.
  const Value& tensor(size_t position) const;
  // These throw InvalidModel if the claim is provably false, and leave a check if it is not provably true.
  // `what` names the thing at stake: "the inner sizes".
  void require_nonnegative(const sym::Expr& size, std::string_view what);
  void require_equal(const sym::Expr& a, const sym::Expr& b, std::string_view what);

  const Values& inputs;
  const Attrs& attrs;
  std::vector<Check> checks;
  const Op* op = nullptr;  // For an expansion that several operators share.
};

// How an operator takes part in fusion. The first four are ordered from simplest to hardest.
enum class OpKind : uint8_t {
  kElementwise,
  kBroadcast,
  kInjective,
  kReduction,
  kAnchor,         // Convolution, matrix product, pooling.
  kNormalization,  // Reductions and maps over one shape, such as softmax. Opaque below level 3.
  kAttention,      // Reads its operands through any view. Opaque below level 3.
  kTuple,
  kOpaque,
};

// A primitive has a type rule. A named operator has an expansion into other operators instead, which gives
// its type, its reference result and its fallback kernel.
struct Op {
  std::string_view name;
  OpKind kind = OpKind::kOpaque;
  Type (*infer)(Call&) = nullptr;
  Value (*expand)(Call&) = nullptr;
  bool commutative = false;
  bool effect = false;         // See graph/effects.h. Such an operator is opaque.
  std::string_view signature;  // Its inputs and attributes: see graph/signature.h.
  std::string_view summary;
};

struct Node {
  const Op* op = nullptr;
  Values inputs;
  Attrs attrs;
  Type type;
  Origin origin;
  std::vector<Check> checks;
  uint64_t serial = next_serial();  // Larger in a node that was made later.

  static uint64_t next_serial();
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  bool is(const Op& other) const { return op == &other; }
  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  int64_t rank() const { return static_cast<int64_t>(type.shape.size()); }
};

// Throws InvalidModel if the operator does not take these inputs and attributes. Where its type rule leaves
// a size unknown, the node binds a new symbol: see graph/sizes.h.
Value make(const Op& op, Values inputs, Attrs attrs = {});
// The same operator, attributes and origin on other inputs; the node itself if they are the same.
Value with_inputs(const Value& node, Values inputs);
// The same operator and origin with other inputs and attributes.
Value remake(const Value& node, Values inputs, Attrs attrs);
// One step of a named operator's expansion, on the node's own inputs.
Value expand(const Value& node);

// Nodes that this thread makes while the scope lives have this origin.
class OriginScope {
 public:
  explicit OriginScope(Origin origin);
  // The union of these nodes' origins, in order.
  static OriginScope of(const Values& nodes);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  Origin outer_;
};

std::vector<Type> types_of(const Values& nodes);
Origin merged_origin(const Values& nodes);
// "node 'conv1'", or "operator conv2d" for a node with no origin.
std::string describe(const Node& node);

}  // namespace onefold::graph
