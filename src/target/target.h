// A CPU as data: all that schedules and code generation may know of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onefold::target {

struct Target {
  std::string name;                   // As the user gave it.
  std::string llvm_cpu;               // What to tune for.
  std::vector<std::string> features;  // All that generated code may use; named as in HostCpu.
  int vector_bytes = 16;
  int vector_registers = 16;
  int address_registers = 14;
  bool has_fma = false;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;

  int float_lanes() const { return vector_bytes / 4; }
  // Differs whenever generated code could.
  std::string fingerprint() const;
};

}  // namespace onefold::target
