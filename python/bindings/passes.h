// How passes, their contexts and patterns cross into Python.
#pragma once

#include "ir.h"
#include "passes/pass.h"
#include "pattern/registry.h"

namespace onefold::python {

template <>
inline constexpr const char* kClassOf<passes::Pass> = "onefold.passes.Pass";
template <>
inline constexpr const char* kClassOf<pattern::Pattern> = "onefold.pattern.Pattern";
template <>
inline constexpr const char* kClassOf<pattern::Entry> = "onefold.pattern.Entry";

ONEFOLD_CONVERT(passes::Setting);
// From and to (level, target, config, disabled, required); on the way in, the hooks of instruments follow.
ONEFOLD_CONVERT(passes::Context);

}  // namespace onefold::python
