// Hand scheduling of a loop function: its stages, their loops, and the steps that led to them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/schedule/nest.h"

namespace onefold::kernels {

// As text: "split(matmul, i0, 4)". The actions are compute_inline(stage), split(stage, loop, factor),
// reorder(stage, loops...), and vectorize, unroll and parallel(stage, loop).
struct Step {
  std::string action;
  std::string stage;
  std::vector<std::string> arguments;

  std::string str() const;
};

class Schedule {
 public:
  // Takes the steps that the function has already. Throws InvalidModel if one of those is refused.
  explicit Schedule(graph::FunctionPtr function);

  // Throws InvalidInput, and changes nothing, if the step is malformed or could change the result.
  void apply(const Step& step);

  // The function, with the steps as its attribute.
  graph::FunctionPtr function() const;
  std::string name() const;
  const std::vector<Step>& steps() const { return steps_; }
  const Stages& definition() const { return definition_; }

  // The stages that are not inlined, in order. Each is stored, and is one kernel.
  std::vector<const Stage*> stages() const;
  // Throws InvalidInput unless it is one of those.
  const Nest& nest(const std::string& stage) const;
  // What lies in memory when the stage runs.
  graph::Values stored_before(const Stage& stage) const;

 private:
  size_t find(const std::string& stage) const;
  void take(const Step& step);
  std::vector<const Stage*> readers_of(const Stage& inlined) const;
  void compute_inline(size_t place);

  graph::FunctionPtr function_;
  Stages definition_;
  std::vector<std::optional<Nest>> nests_;  // For each stage; nothing once it is inlined.
  std::vector<Step> steps_;
};

// The loops, for people.
std::string to_string(const Schedule& schedule);
// One stage's in a line: "parallel i0 < 8, k0 < n, vectorized i1 < 16".
std::string to_string(const Nest& nest);

}  // namespace onefold::kernels
