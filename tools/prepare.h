// From the command line to a compiled model and its inputs.
#pragma once

#include <chrono>
#include <vector>

#include "arguments.h"
#include "driver/open.h"
#include "json.h"
#include "runtime/model.h"

namespace onefold::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Prepared {
  runtime::Fold fold;
  driver::Opened::Origin origin = driver::Opened::Origin::kCompiled;
  double seconds = 0;
  driver::Options input_pins;  // Sizes for the random inputs, where compiling has not fixed them.

  bool cached() const { return origin == driver::Opened::Origin::kCached; }
  // "compiled in 1.20 s"
  std::string summary() const;
};

Prepared prepare_model(const Arguments& arguments);

// In the model's order.
std::vector<Tensor> prepare_inputs(const Arguments& arguments, const Prepared& prepared,
                                   const runtime::Model& model);

// Program::explain_json or Program::options_json.
Json parse_stored(const std::string& text);

}  // namespace onefold::cli
