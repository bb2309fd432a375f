// References, and the order of effects.
//
// Effects happen in the order in which a walk of the inputs, depth first and from the left, finishes them.
// make_function writes that order down: the result of a function with effects is `after(e1, e2 ..., value)`,
// which lists them all. So no rewrite further in can drop or reorder one, and passes need not know of them.
#pragma once

#include "graph/node.h"

namespace onefold::graph {

extern const Op kAfter;     // Gives its last input, once the others have happened.
extern const Op kRef;       // A new reference that holds the input.
extern const Op kRefRead;   // (reference)
extern const Op kRefWrite;  // (reference, value); gives the empty tuple.

Value after(Values effects, Value value);
Value ref(Value initial);
Value ref_read(Value reference);
Value ref_write(Value reference, Value value);

// Such a node is never merged, folded, dropped or moved past another. Binding a size counts. A call, a branch
// or a loop counts if it is given a reference, or a function value, which may have captured one, or if it
// gives one.
bool has_effect(const Node& node);

// What a function's result gives, without the list of effects.
const Value& without_effects(const Value& result);
// `result` with the effects among `nodes` listed in that order; `result` itself if it has that form already.
Value with_effects_listed(const Value& result, const Values& nodes);

// Collects the nodes with effects that this thread makes while it is the innermost log, and checks that no
// node carries.
class EffectLog {
 public:
  EffectLog();
  EffectLog(const EffectLog&) = delete;
  EffectLog& operator=(const EffectLog&) = delete;
  ~EffectLog();

  static void record(const Value& node);
  // There must be a log.
  static void record(Check check);
  const Values& effects() const { return effects_; }
  const std::vector<Check>& checks() const { return checks_; }

 private:
  EffectLog* outer_;
  Values effects_;
  std::vector<Check> checks_;
};

}  // namespace onefold::graph
