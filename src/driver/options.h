// Everything that changes what the compiler makes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace onefold::driver {

struct Options {
  std::map<std::string, int64_t> dims;  // Pins symbolic sizes, by name.
  std::map<std::string, Ints> shapes;   // Pins whole inputs, by name.
  std::vector<std::string> outputs;     // Values of an ONNX model to return in place of its outputs.
  std::vector<std::string> override_initializers;  // Those of an ONNX model that become inputs.
  std::map<std::string, std::string>
      state;  // Inputs that a context holds, and the outputs that replace them.
  int opt_level = 3;
  std::map<std::string, std::string> config;  // Pass options, such as FuseOps.max_depth.
  std::vector<std::string> disabled_passes;
  std::string target = "host";
  std::string precision = "f32";
  std::string quantize;              // Empty, "int4" or "int8". Requires QuantizeWeights.
  bool fast_math = false;            // Requires FastMathTransform.
  std::optional<int64_t> seed;       // For the random operators that have none of their own.
  std::vector<std::string> offload;  // Back ends, in order of preference.
  std::string dump_dir;              // Empty for no dumps.

  bool chooses_ports() const { return !outputs.empty() || !override_initializers.empty(); }
  bool operator==(const Options& other) const = default;
};

}  // namespace onefold::driver
