// A CPU as data: all that schedules and code generation may know of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onefold::target {

// How contractions of float32 with constant weights multiply. Their sums are float32 in any case.
enum class Precision : uint8_t { kF32, kBf16x3, kBf16 };

struct Target {
  std::string name;                       // As the user gave it.
  std::string llvm_cpu;                   // What to tune for.
  std::vector<std::string> features;      // What all generated code may use; named as in HostCpu.
  std::vector<std::string> extensions;    // Dot instructions, which only the kernels that need them use.
  Precision precision = Precision::kF32;  // The user's choice, if the CPU has instructions for it.
  int vector_bytes = 16;
  int vector_registers = 16;
  int address_registers = 14;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;

  int float_lanes() const { return vector_bytes / 4; }
  bool has(std::string_view feature) const;
  // Whether one vector instruction adds up the products of bytes, or of bfloat16 pairs.
  bool has_byte_dot() const { return has("avx512vnni") || (has("avxvnni") && vector_bytes <= 32); }
  bool has_bfloat16_dot() const { return has("avx512bf16"); }
  // For both of those, as loop::Stmt::Kind::kMatrixProduct.
  bool has_matrix_unit() const { return has("amx-tile") && has("amx-int8") && has("amx-bf16"); }
  // Differs whenever generated code could.
  std::string fingerprint() const;
};

// "host" or an x86-64 level, and then any extensions: "x86-64-v4+avx512vnni". Other CPU names are LLVM's to
// know: see codegen::resolve_target.
std::optional<Target> find_target(const std::string& name);

// The best level that these features reach, tuned for `llvm_cpu`.
Target target_with_features(std::string name, std::string llvm_cpu, const std::vector<std::string>& features);

// The features that target_with_features looks for.
std::vector<std::string> known_features();

}  // namespace onefold::target
