// The tables of RaiseOperators. They take float32 alone, and no form whose inner values are used elsewhere.
// The raised operator groups its arithmetic in its own way, so the last bits may differ.
#pragma once

#include "passes/matching.h"

namespace onefold::passes {

Rules layer_norm_rules();
Rules gelu_rules();
Rules attention_rules();

}  // namespace onefold::passes
