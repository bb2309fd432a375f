// Drives LLVM: the target machine and our short list of passes.
#include "codegen/codegen.h"

#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "base/error.h"
#include "codegen/dot.h"
#include "codegen/emit.h"
#include "codegen/link.h"

namespace onefold::codegen {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

const llvm::Target& backend() {
  static const llvm::Target* const found = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    // Tiles fill the registers exactly, and spill if loads are moved up. The CPU reorders them anyway.
    // This copy of LLVM is ours alone, so its global options are too.
    llvm::cl::getRegisteredOptions()["enable-misched"]->addOccurrence(0, "enable-misched", "false");
    // They spill too if their chains of integer sums are regrouped into trees.
    llvm::cl::getRegisteredOptions()["x86-machine-combiner"]->addOccurrence(0, "x86-machine-combiner",
                                                                            "false");
    std::string error;
    return llvm::TargetRegistry::lookupTarget(kTriple, error);
  }();
  return *found;
}

std::unique_ptr<llvm::TargetMachine> machine_for(const target::Target& target,
                                                 const std::vector<std::string>& extensions) {
  std::string features = target.has("avx512f") ? "+evex512" : "+sse2";
  for (const std::string& feature : target.features) features += ",+" + feature;
  for (const std::string& extension : extensions) features += ",+" + extension;
  return std::unique_ptr<llvm::TargetMachine>(
      backend().createTargetMachine(kTriple, "x86-64", features, llvm::TargetOptions(), llvm::Reloc::PIC_,
                                    llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

// Kernels arrive tiled, unrolled and vectorised. What is left is to put locals in registers, share address
// arithmetic and lift it out of loops.
void optimise(llvm::Module& module, const llvm::TargetMachine& machine) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createBasicAAWrapperPass());
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createEarlyCSEPass(/*UseMemorySSA=*/true));
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.run(module);
}

std::string translate(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType kind) {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  llvm::legacy::PassManager passes;
  ONEFOLD_CHECK(!machine.addPassesToEmitFile(passes, stream, nullptr, kind));
  passes.run(module);
  return std::string(text);
}

}  // namespace

MachineCode generate(const loop::Function& function, const target::Target& target, bool listings) {
  std::vector<std::string> extensions = extensions_used(function, target);
  const auto machine = machine_for(target, extensions);
  llvm::LLVMContext context;
  context.setDiscardValueNames(!listings);
  llvm::Module module("kernel", context);
  module.setTargetTriple(kTriple);
  module.setDataLayout(machine->createDataLayout());
  emit(function, target, module);

  std::string complaints;
  llvm::raw_string_ostream complaint_stream(complaints);
  if (llvm::verifyModule(module, &complaint_stream)) throw InternalError("invalid LLVM IR: {}", complaints);
  optimise(module, *machine);

  std::string llvm_ir;
  std::string assembly;
  if (listings) {
    llvm::raw_string_ostream(llvm_ir) << module;
    assembly = translate(*llvm::CloneModule(module), *machine, llvm::CodeGenFileType::AssemblyFile);
  }
  MachineCode code = link(translate(module, *machine, llvm::CodeGenFileType::ObjectFile), kEntryName);
  code.extensions = std::move(extensions);
  code.llvm_ir = std::move(llvm_ir);
  code.assembly = std::move(assembly);
  return code;
}

target::Target resolve_target(const std::string& name) {
  if (const auto known = target::find_target(name)) return *known;
  if (name == "aarch64") throw Unsupported("the target 'aarch64' is not supported: only x86-64 is");
  const auto describe = [](const std::string& cpu) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(backend().createMCSubtargetInfo(kTriple, cpu, ""));
  };
  if (!describe("x86-64")->isCPUStringValid(name)) {
    throw InvalidInput("unknown target '{}': give host, x86-64-v2, x86-64-v3, x86-64-v4 or an LLVM CPU name",
                       name);
  }
  const auto cpu = describe(name);
  std::vector<std::string> features = target::known_features();
  std::erase_if(features, [&](const std::string& feature) { return !cpu->checkFeatures("+" + feature); });
  return target::target_with_features(name, name, features);
}

}  // namespace onefold::codegen
