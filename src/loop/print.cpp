#include <fmt/format.h>

#include <unordered_map>

#include "loop/function.h"

namespace onefold::loop {
namespace {

std::string text_of(const Guard& guard) {
  std::vector<std::string> parts;
  for (const sym::Expr& condition : guard) parts.push_back(condition.str() + " >= 0");
  return fmt::format("{}", fmt::join(parts, " and "));
}

std::string condition_suffix(const Guard& guard) { return guard.empty() ? "" : " if " + text_of(guard); }

// Kernels of equal text share their code, so a store states its width where its value does not show it.
std::string lanes_suffix(const Stmt& store) {
  const int lanes = sym::lanes_of(store.index);
  const bool is_shown = store.value->kind != ExprNode::Kind::kConstant && store.value->lanes == lanes;
  return lanes == 1 || is_shown ? "" : fmt::format(" in {} lanes", lanes);
}

std::string type_of(const ExprNode& node) {
  return node.lanes == 1 ? std::string(name(node.dtype)) : fmt::format("{}x{}", name(node.dtype), node.lanes);
}

std::string range_of(const sym::Expr& variable) {
  return fmt::format("{} < {}", variable.str(), variable.atom()->a.str());
}

class Printer {
 public:
  std::string run(const Function& function) {
    std::vector<std::string> parameters;
    for (const Buffer& buffer : function.arguments)
      parameters.push_back(fmt::format("{}: {}*", buffer->name, name(buffer->dtype)));
    for (const sym::Expr& symbol : function.symbols) parameters.push_back(symbol.str());
    line(fmt::format("kernel({}) for {}:", fmt::join(parameters, ", "), range_of(function.task)));
    if (!function.int32_sizes.empty()) line("  int32 indices within " + sym::to_string(function.int32_sizes));
    for (const ScratchBuffer& scratch : function.scratch) {
      line(fmt::format("  {}: {}* = scratch + {}", scratch.buffer->name, name(scratch.buffer->dtype),
                       scratch.byte_offset.str()));
    }
    block(function.body);
    return std::move(text_);
  }

 private:
  void line(std::string_view content) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, content); }

  std::string operation(const ExprNode& node) {
    using enum ExprNode::Kind;
    if (node.kind == kLookup) {
      line(fmt::format("lookup {} = {}{}", range_of(node.index), operand(node.operands[0]),
                       condition_suffix(node.guard)));
      return operand(node.operands[1]);
    }
    std::vector<std::string> operands;
    for (const Expr& input : node.operands) operands.push_back(operand(input));
    const auto call = [&](std::string_view callee) {
      return fmt::format("{}({})", callee, fmt::join(operands, ", "));
    };
    switch (node.kind) {
      case kConstant:
        return node.dtype == DType::kF32 ? node.number.str()
                                         : fmt::format("{}({})", name(node.dtype), node.number.str());
      case kIndex:
        return fmt::format("index({})", node.index.str());
      case kHolds:
        return text_of(node.guard);
      case kLoad:
        return fmt::format("{}[{}]{}", node.buffer->name, node.index.str(), condition_suffix(node.guard));
      case kApply:
        return call(scalar::info(node.op).name);
      case kMultiplyAdd:
        return call("multiply_add");
      case kScale:
        return call("scale");
      case kDot:
        return call(fmt::format("dot<{}>", name(node.form)));
      case kConvert:
        return call(fmt::format("convert<{}>", name(node.dtype)));
      case kBitcast:
        return call(fmt::format("bitcast<{}>", name(node.dtype)));
      case kShuffle:
        return call(fmt::format("shuffle<{}>", fmt::join(node.picks, ",")));
      case kReduceLanes:
        return call(fmt::format("reduce_lanes<{}>", scalar::info(node.op).name));
      default:
        return node.name;
    }
  }

  // Inner values get numbers, since they may be shared.
  std::string operand(const Expr& node) {
    if (node->kind == ExprNode::Kind::kConstant || node->kind == ExprNode::Kind::kLocal)
      return operation(*node);
    if (const auto found = numbered_.find(node.get()); found != numbered_.end()) return found->second;
    const std::string value = operation(*node);
    std::string label = fmt::format("%{}", numbered_.size());
    line(fmt::format("{}: {} = {}", label, type_of(*node), value));
    return numbered_[node.get()] = std::move(label);
  }

  std::string head(const Stmt& stmt) {
    using enum Stmt::Kind;
    const std::string place = stmt.buffer ? fmt::format("{}[{}]", stmt.buffer->name, stmt.index.str()) : "";
    switch (stmt.kind) {
      case kFor:
        return fmt::format("for {}:", range_of(stmt.variable));
      case kLet:
        return fmt::format("let {} = {}", range_of(stmt.variable),
                           stmt.value ? operand(stmt.value) : stmt.index.str());
      case kIf:
        return fmt::format("if {}:", text_of(stmt.guard));
      case kAssign:
        return fmt::format("{}: {} = {}", stmt.local->name, type_of(*stmt.local), operation(*stmt.value));
      case kStore:
        return fmt::format("{} = {}{}{}", place, operand(stmt.value), lanes_suffix(stmt),
                           condition_suffix(stmt.guard));
      case kAlias:
        return fmt::format("{}: {}* = &{}{}{}", stmt.alias->name, name(stmt.alias->dtype), place,
                           condition_suffix(stmt.guard), stmt.fallback ? " else " + stmt.fallback->name : "");
      case kMatrixProduct:
        return fmt::format("{} = matrix_product<{}>({}, {}, {})", stmt.buffer->name, name(stmt.form),
                           stmt.factors[0]->name, stmt.factors[1]->name, stmt.index.str());
      case kPrefetch:
        return fmt::format("prefetch {} to {}", place, stmt.cache == Cache::kL1 ? "L1" : "L2");
      default:
        return fmt::format("once for {}:", stmt.index.str());
    }
  }

  void block(const Block& stmts) {
    ++depth_;
    for (const Stmt& stmt : stmts) {
      numbered_.clear();
      line(head(stmt));
      block(stmt.body);
      if (!stmt.otherwise.empty()) line("else:");
      block(stmt.otherwise);
    }
    --depth_;
  }

  std::string text_;
  int depth_ = 0;
  std::unordered_map<const ExprNode*, std::string> numbered_;
};

}  // namespace

std::string to_string(const Function& function) { return Printer().run(function); }

}  // namespace onefold::loop
