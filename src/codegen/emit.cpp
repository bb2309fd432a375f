#include "codegen/emit.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "codegen/access.h"
#include "codegen/arithmetic.h"
#include "codegen/dot.h"

namespace onefold::codegen {
namespace {

using llvm::Value;

// The parameters of a KernelFunction. The body takes the same, followed by one for each buffer.
enum Parameter : uint8_t { kBuffers, kSizes, kBegin, kEnd, kScratch, kRoutines, kParameterCount };

void define_symbols(const loop::Function& function, llvm::IRBuilder<>& b, Access& access) {
  Value* sizes = b.GetInsertBlock()->getParent()->getArg(kSizes);
  for (size_t i = 0; i < function.symbols.size(); ++i) {
    access.define(function.symbols[i],
                  b.CreateLoad(b.getInt64Ty(), b.CreateConstGEP1_64(b.getInt64Ty(), sizes, i)));
  }
}

class BodyEmitter {
 public:
  BodyEmitter(llvm::Function& body, const loop::Function& function, const target::Target& target)
      : body_(body),
        target_(target),
        b_(llvm::BasicBlock::Create(body.getContext(), "entry", &body)),
        arithmetic_(b_, target, body.getArg(kRoutines)),
        access_(b_, arithmetic_, function),
        failed_(allocate(b_.getInt1Ty())) {}

  void run(const loop::Function& function) {
    define_symbols(function, b_, access_);
    unsigned position = kParameterCount;
    for (const loop::Buffer& buffer : function.arguments) access_.define(buffer, body_.getArg(position++));
    for (const loop::ScratchBuffer& scratch : function.scratch)
      access_.define(scratch.buffer, body_.getArg(position++));
    b_.CreateStore(b_.getFalse(), failed_);
    const bool uses_matrix_unit = MatrixUnit::is_used_by(function);
    if (uses_matrix_unit) MatrixUnit(b_).acquire();
    counted_loop(function.task, body_.getArg(kBegin), body_.getArg(kEnd), function.body);
    if (uses_matrix_unit) MatrixUnit(b_).release();
    b_.CreateRet(b_.CreateZExt(b_.CreateLoad(b_.getInt1Ty(), failed_), b_.getInt32Ty()));
  }

 private:
  llvm::AllocaInst* allocate(llvm::Type* type) {
    return llvm::IRBuilder<>(&body_.getEntryBlock(), body_.getEntryBlock().begin()).CreateAlloca(type);
  }

  llvm::AllocaInst* slot(const loop::ExprNode& local) {
    llvm::AllocaInst*& found = locals_[&local];
    if (found == nullptr) found = allocate(arithmetic_.type(local.dtype, local.lanes));
    return found;
  }

  Value* lookup(const loop::ExprNode& node) {
    Value* coordinate = value(node.operands[0]);
    Value* extent = arithmetic_.splat(access_.index(node.index.atom()->a), lanes_of(coordinate));
    coordinate = b_.CreateSelect(b_.CreateIsNeg(coordinate), b_.CreateAdd(coordinate, extent), coordinate);
    Value* wild = b_.CreateICmpUGE(coordinate, extent);
    access_.define(node.index,
                   b_.CreateSelect(wild, llvm::Constant::getNullValue(extent->getType()), coordinate));
    if (Value* wanted = access_.condition(node.guard)) {
      wild = b_.CreateAnd(arithmetic_.splat(wild, node.lanes), arithmetic_.splat(wanted, node.lanes));
    }
    if (lanes_of(wild) > 1) wild = b_.CreateOrReduce(wild);
    b_.CreateStore(b_.CreateOr(b_.CreateLoad(b_.getInt1Ty(), failed_), wild), failed_);
    return arithmetic_.splat(value(node.operands[1]), node.lanes);
  }

  Value* reduce_lanes(const loop::ExprNode& node) {
    Value* x = value(node.operands[0]);
    for (int half = lanes_of(x) / 2; half >= 1; half /= 2) {
      Value* low = b_.CreateShuffleVector(x, llvm::createSequentialMask(0, half, 0));
      Value* high = b_.CreateShuffleVector(x, llvm::createSequentialMask(half, half, 0));
      if (half == 1) {
        low = b_.CreateExtractElement(x, uint64_t{0});
        high = b_.CreateExtractElement(x, 1);
      }
      x = arithmetic_.apply(node.op, node.dtype, {low, high});
    }
    return x;
  }

  Value* compute(const loop::ExprNode& node) {
    using enum loop::ExprNode::Kind;
    if (node.kind == kLookup) return lookup(node);
    if (node.kind == kReduceLanes) return reduce_lanes(node);
    llvm::SmallVector<Value*> operands;
    for (const loop::Expr& operand : node.operands)
      operands.push_back(arithmetic_.splat(value(operand), node.lanes));
    switch (node.kind) {
      case kConstant:
        return arithmetic_.constant(node.number);
      case kLocal:
        return b_.CreateLoad(slot(node)->getAllocatedType(), slot(node));
      case kIndex:
        return access_.index(node.index);
      case kHolds:
        return access_.condition(node.guard);
      case kLoad:
        return access_.load(node);
      case kApply:
        return arithmetic_.apply(node.op, node.operands.back()->dtype, operands);
      case kMultiplyAdd:
        return b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {operands[0]->getType()}, operands);
      case kScale:
        return arithmetic_.scale(operands[0], operands[1]);
      case kDot:
        return emit_dot(b_, target_, node.form, operands[0], operands[1], operands[2]);
      case kConvert:
        return arithmetic_.convert(operands[0], node.operands[0]->dtype, node.dtype);
      case kBitcast:
        return b_.CreateBitCast(operands[0], arithmetic_.type(node.dtype, node.lanes));
      default:
        if (operands.size() == 2) return b_.CreateShuffleVector(operands[0], operands[1], node.picks);
        return b_.CreateShuffleVector(
            operands.size() == 1 ? operands[0] : llvm::concatenateVectors(b_, operands), node.picks);
    }
  }

  Value* value(const loop::Expr& node) {
    if (const auto found = values_.find(node.get()); found != values_.end()) return found->second;
    Value* result = compute(*node);
    return values_[node.get()] = result;
  }

  void counted_loop(const sym::Expr& variable, Value* begin, Value* end, const loop::Block& body) {
    const auto emit_loop = [&] {
      llvm::BasicBlock* before = b_.GetInsertBlock();
      auto* head = llvm::BasicBlock::Create(b_.getContext(), variable.atom()->name, &body_);
      b_.CreateBr(head);
      b_.SetInsertPoint(head);
      llvm::PHINode* counter = b_.CreatePHI(b_.getInt64Ty(), 2);
      access_.define(variable, counter);
      block(body);
      Value* next = b_.CreateNSWAdd(counter, b_.getInt64(1));
      counter->addIncoming(begin, before);
      counter->addIncoming(next, b_.GetInsertBlock());
      auto* after = llvm::BasicBlock::Create(b_.getContext(), "done", &body_);
      b_.CreateCondBr(b_.CreateICmpNE(next, end), head, after);
      b_.SetInsertPoint(after);
    };
    emit_branch(b_, b_.CreateICmpSLT(begin, end), emit_loop, [] {});
  }

  // The runtime starts the key at 0, so keys are stored plus 1.
  void once(const loop::Stmt& stmt) {
    Value* key = access_.index(stmt.index + 1);
    Value* place = body_.getArg(kScratch);
    const auto refresh = [&] {
      b_.CreateStore(key, place);
      block(stmt.body);
    };
    emit_branch(b_, b_.CreateICmpNE(b_.CreateLoad(b_.getInt64Ty(), place), key), refresh, [] {});
  }

  void statement(const loop::Stmt& stmt) {
    using enum loop::Stmt::Kind;
    values_.clear();  // Locals and memory may have changed.
    switch (stmt.kind) {
      case kFor:
        counted_loop(stmt.variable, b_.getInt64(0), access_.index(stmt.variable.atom()->a), stmt.body);
        break;
      case kLet:
        access_.define(stmt.variable, stmt.value ? value(stmt.value) : access_.index(stmt.index));
        break;
      case kIf:
        emit_branch(
            b_, access_.condition(stmt.guard), [&] { block(stmt.body); }, [&] { block(stmt.otherwise); });
        break;
      case kAssign:
        b_.CreateStore(arithmetic_.splat(value(stmt.value), stmt.local->lanes), slot(*stmt.local));
        break;
      case kStore:
        access_.store(stmt.buffer, stmt.index, value(stmt.value), stmt.guard);
        break;
      case kAlias: {
        Value* start = access_.address(stmt.buffer, stmt.index);
        if (stmt.fallback)
          start = b_.CreateSelect(access_.condition(stmt.guard), start, access_.address(stmt.fallback, 0));
        access_.define(stmt.alias, start);
        break;
      }
      case kPrefetch: {
        Value* locality = b_.getInt32(stmt.cache == loop::Cache::kL1 ? 3 : 2);
        b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                           {access_.address(stmt.buffer, stmt.index), /*write=*/b_.getInt32(0), locality,
                            /*data=*/b_.getInt32(1)});
        break;
      }
      case kMatrixProduct:
        MatrixUnit(b_).product(stmt.form, access_.address(stmt.buffer, 0),
                               access_.address(stmt.factors[0], 0), access_.address(stmt.factors[1], 0),
                               access_.index(stmt.index));
        break;
      case kOnce:
        once(stmt);
        break;
    }
  }

  void block(const loop::Block& stmts) {
    for (const loop::Stmt& stmt : stmts) statement(stmt);
  }

  llvm::Function& body_;
  const target::Target& target_;
  llvm::IRBuilder<> b_;
  Arithmetic arithmetic_;
  Access access_;
  llvm::AllocaInst* failed_;
  std::unordered_map<const loop::ExprNode*, llvm::AllocaInst*> locals_;
  std::unordered_map<const loop::ExprNode*, Value*> values_;
};

llvm::Function* declare(llvm::Module& module, const target::Target& target, const char* name,
                        size_t buffer_count) {
  llvm::IRBuilder<> b(module.getContext());
  std::vector<llvm::Type*> parameters(kParameterCount + buffer_count, b.getPtrTy());
  parameters[kBegin] = parameters[kEnd] = b.getInt64Ty();
  auto* function = llvm::Function::Create(llvm::FunctionType::get(b.getInt32Ty(), parameters, false),
                                          llvm::Function::ExternalLinkage, name, module);
  function->setDSOLocal(true);
  function->setDoesNotThrow();
  function->addFnAttr("tune-cpu", target.llvm_cpu);
  // Left alone, LLVM splits 512-bit vectors in two for some CPUs.
  function->addFnAttr("min-legal-vector-width", std::to_string(8 * target.vector_bytes));
  function->addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes));
  return function;
}

}  // namespace

// The entry unpacks the buffers and passes them on, since only a parameter can be declared free of aliases.
void emit(const loop::Function& function, const target::Target& target, llvm::Module& module) {
  llvm::Function* entry = declare(module, target, kEntryName, 0);
  llvm::Function* body = declare(module, target, "body", function.arguments.size() + function.scratch.size());
  body->setLinkage(llvm::Function::InternalLinkage);
  for (unsigned i = kParameterCount; i < body->arg_size(); ++i)
    body->addParamAttr(i, llvm::Attribute::NoAlias);
  BodyEmitter(*body, function, target).run(function);

  llvm::IRBuilder<> b(llvm::BasicBlock::Create(module.getContext(), "entry", entry));
  const Arithmetic arithmetic(b, target, entry->getArg(kRoutines));
  Access access(b, arithmetic, function);
  define_symbols(function, b, access);
  std::vector<Value*> arguments;
  for (llvm::Argument& argument : entry->args()) arguments.push_back(&argument);
  for (size_t i = 0; i < function.arguments.size(); ++i) {
    arguments.push_back(
        b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), entry->getArg(kBuffers), i)));
  }
  for (const loop::ScratchBuffer& scratch : function.scratch) {
    arguments.push_back(b.CreatePtrAdd(entry->getArg(kScratch), access.index(scratch.byte_offset)));
  }
  b.CreateRet(b.CreateCall(body, arguments));
}

}  // namespace onefold::codegen
