#include "offload/opencl/emit.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "offload/opencl/arithmetic.h"

namespace onefold::offload::opencl {
namespace {

// The builder's names are unique, and have a dot.
std::string identifier(std::string name) {
  std::ranges::replace(name, '.', '_');
  return name;
}

class Emitter {
 public:
  explicit Emitter(const loop::Function& function) : function_(function) {}

  std::string run(const std::string& name) {
    std::string parameters = "global int* failed, long tasks";
    for (const loop::Buffer& buffer : function_.arguments)
      parameters += fmt::format(", global {}* {}", c_type(buffer->dtype), identifier(buffer->name));
    for (size_t i = 0; i < function_.symbols.size(); ++i) parameters += fmt::format(", long size{}", i);
    block(function_.body);
    return fmt::format(
        "\nkernel void {}({}) {{\n  const long task = get_global_id(0);\n  if (task >= tasks) "
        "return;\n{}{}}}\n",
        name, parameters, locals_, text_);
  }

 private:
  void line(const std::string& statement) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, statement); }

  std::string atom(const sym::AtomPtr& part) const {
    using enum sym::Atom::Kind;
    if (part->kind == kIndex) return identifier(part->name);
    if (part->kind == kSymbol)
      return fmt::format("size{}",
                         std::ranges::find(function_.symbols, sym::Expr(part)) - function_.symbols.begin());
    const std::string a = index(part->a);
    std::string b = index(part->b);
    if (part->kind != kFloorDiv) return fmt::format("{}({}, {})", part->kind == kMin ? "min" : "max", a, b);
    if (!part->b.is_constant()) b = fmt::format("max({}, 1L)", b);  // It is 0 for some empty tensors.
    return sym::prove_nonnegative(part->a) ? fmt::format("({} / {})", a, b)
                                           : fmt::format("floor_div({}, {})", a, b);
  }

  std::string index(const sym::Expr& e) const {
    std::string sum = e.offset() != 0 || e.is_constant() ? fmt::format("{}L", e.offset()) : "";
    for (const sym::Term& term : e.terms()) {
      std::string product = term.coefficient == 1 ? "" : fmt::format("{}L", term.coefficient);
      for (const sym::AtomPtr& factor : term.factors)
        product += (product.empty() ? "" : " * ") + atom(factor);
      sum += (sum.empty() ? "" : " + ") + product;
    }
    return e.is_constant() || e.atom() != nullptr ? sum : "(" + sum + ")";
  }

  std::string condition(const loop::Guard& guard) const {
    std::string all;
    for (const sym::Expr& part : guard)
      all += fmt::format("{}{} >= 0", all.empty() ? "" : " && ", index(part));
    return all.empty() ? "1" : all;
  }

  std::string element(const loop::Buffer& buffer, const sym::Expr& offset) const {
    return fmt::format("{}[{}]", identifier(buffer->name), index(offset));
  }

  std::string lookup(const loop::ExprNode& node) {
    const std::string given = value(node.operands[0]);
    const std::string found = index(node.index);
    const std::string extent = index(node.index.atom()->a);
    line(fmt::format("long {0} = {1} < 0 ? {1} + {2} : {1};", found, given, extent));
    line(fmt::format("if ((ulong){0} >= (ulong){1}) {{ {0} = 0; if ({2}) *failed = 1; }}", found, extent,
                     condition(node.guard)));
    return value(node.operands[1]);
  }

  std::string compute(const loop::ExprNode& node) {
    using enum loop::ExprNode::Kind;
    if (node.kind == kLookup) return lookup(node);
    std::vector<std::string> in;
    for (const loop::Expr& operand : node.operands) in.push_back(value(operand));
    switch (node.kind) {
      case kIndex:
        return index(node.index);
      case kHolds:
        return condition(node.guard);
      case kLoad:
        return node.guard.empty()
                   ? element(node.buffer, node.index)
                   : fmt::format("{} ? {} : 0", condition(node.guard), element(node.buffer, node.index));
      case kApply:
        return applied(node.op, node.operands.back()->dtype, in);
      case kMultiplyAdd:
        return fmt::format("fma({}, {}, {})", in[0], in[1], in[2]);
      case kScale:
        return fmt::format("ldexp({}, convert_int_sat({}))", in[0], in[1]);
      case kConvert:
        return converted(in[0], node.operands[0]->dtype, node.dtype);
      case kBitcast:
        return fmt::format("as_{}({})", c_type(node.dtype), in[0]);
      default:
        throw InternalError("an OpenCL kernel has a vector operation");
    }
  }

  std::string value(const loop::Expr& node) {
    ONEFOLD_CHECK(node->lanes == 1);
    if (node->kind == loop::ExprNode::Kind::kConstant) return literal(node->number);
    if (node->kind == loop::ExprNode::Kind::kLocal) return identifier(node->name);
    if (const auto found = values_.find(node.get()); found != values_.end()) return found->second;
    const std::string computed = compute(*node);
    const std::string name = fmt::format("v{}", count_++);
    line(fmt::format("const {} {} = {};", c_type(node->dtype), name, computed));
    return values_[node.get()] = name;
  }

  void nested(const std::string& head, const loop::Block& body) {
    line(head + " {");
    ++depth_;
    block(body);
    --depth_;
    line("}");
  }

  void statement(const loop::Stmt& stmt) {
    using enum loop::Stmt::Kind;
    values_.clear();  // A local may have changed since.
    switch (stmt.kind) {
      case kFor:
        return nested(fmt::format("for (long {0} = 0; {0} < {1}; ++{0})", index(stmt.variable),
                                  index(stmt.variable.atom()->a)),
                      stmt.body);
      case kLet:
        return line(fmt::format("const long {} = {};", index(stmt.variable), index(stmt.index)));
      case kAssign: {
        const std::string declaration =
            fmt::format("  {} {};\n", c_type(stmt.local->dtype), value(stmt.local));
        if (locals_.find(declaration) == std::string::npos) locals_ += declaration;
        return line(fmt::format("{} = {};", value(stmt.local), value(stmt.value)));
      }
      case kStore:
        ONEFOLD_CHECK(stmt.guard.empty());
        return line(fmt::format("{} = {};", element(stmt.buffer, stmt.index), value(stmt.value)));
      default:
        throw InternalError("an OpenCL kernel has a statement that only the CPU's generators make");
    }
  }

  void block(const loop::Block& body) {
    for (const loop::Stmt& stmt : body) statement(stmt);
  }

  const loop::Function& function_;
  std::string locals_;
  std::string text_;
  int depth_ = 1;
  int count_ = 0;
  std::unordered_map<const loop::ExprNode*, std::string> values_;
};

}  // namespace

std::string prelude() {
  return R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

long floor_div(long a, long b) { return a / b - (a % b < 0); }

ulong whole_power(ulong base, ulong exponent) {
  ulong result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}

float from_float16(ushort bits) { return vload_half(0, (const half*)&bits); }

ushort to_float16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

float from_bfloat16(ushort bits) { return as_float((uint)bits << 16); }

ushort to_bfloat16(float x) { return x != x ? 0x7fc0 : (as_uint(x) + 0x7fff + (as_uint(x) >> 16 & 1)) >> 16; }
)";
}

std::string emit_kernel(const loop::Function& function, const std::string& name) {
  return Emitter(function).run(name);
}

}  // namespace onefold::offload::opencl
