// The instruments that come with Onefold.
#pragma once

#include <functional>
#include <string>

#include "passes/pass.h"

namespace onefold::passes {

// Reports how long each pass took, without the time of any instrument.
Instrument time_each(std::function<void(const std::string& pass, double seconds)> report);
// Reports the module's text after each pass.
Instrument print_each(std::function<void(const std::string& pass, const std::string& text)> report);
// Throws, with the name of the pass, as soon as one leaves a module that is not well-formed.
Instrument verify_each();

}  // namespace onefold::passes
