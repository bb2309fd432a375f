// Checks a compiled model against the reference evaluator, and finds the pass or the kernel that is wrong.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/assemble.h"
#include "driver/options.h"
#include "driver/steering.h"
#include "runtime/fold.h"

namespace onefold::driver {

struct Difference {
  std::string name;     // Of the output, the pass or the kernel.
  std::string message;  // A whole sentence, which holds the name.
  graph::Origin nodes;  // The source nodes of a kernel.
};

struct Verdict {
  std::optional<Difference> first_output;
  std::optional<Difference> first_pass;
  std::optional<Difference> first_kernel;
  int64_t passes = 0;    // That ran.
  int64_t launches = 0;  // That were checked.

  bool ok() const { return !first_output && !first_kernel; }
};

// It runs the very code that compile() gives. Each kernel is judged on the values that earlier kernels really
// gave it, so that no error is blamed on a later one. The passes are searched only if an output is wrong.
class Verifier {
 public:
  // Compiles.
  Verifier(graph::Module module, const Options& options, Steering steering = {});

  const runtime::Fold& fold() const { return fold_; }
  // The inputs are in the program's order. Throws InvalidInput if the model as it was given refuses them.
  Verdict check(const std::vector<Tensor>& inputs, int threads) const;

 private:
  struct Snapshot {
    std::string pass;
    graph::Module result;
  };

  graph::Module source_;
  double bound_;
  std::vector<Snapshot> snapshots_;
  std::vector<LoweredStage> stages_;
  runtime::Fold fold_;
};

}  // namespace onefold::driver
