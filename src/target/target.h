// A CPU as data: all that schedules and code generation may know of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onefold::target {

struct Target {
  std::string name;                   // As the user gave it.
  std::string llvm_cpu;               // What to tune for.
  std::vector<std::string> features;  // All that generated code may use; named as in HostCpu.
  int vector_bytes = 16;
  int vector_registers = 16;
  int address_registers = 14;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;

  int float_lanes() const { return vector_bytes / 4; }
  bool has(std::string_view feature) const;
  // Differs whenever generated code could.
  std::string fingerprint() const;
};

// "host" or an x86-64 level. Other CPU names are LLVM's to know: see codegen::resolve_target.
std::optional<Target> find_target(const std::string& name);

// The best level that these features reach, tuned for `llvm_cpu`.
Target target_with_features(std::string name, std::string llvm_cpu, const std::vector<std::string>& features);

// The features that target_with_features looks for.
std::vector<std::string> known_features();

}  // namespace onefold::target
