#include "passes/instruments.h"

#include "base/error.h"
#include "graph/print.h"
#include "graph/verify.h"

namespace onefold::passes {

Instrument time_each(std::function<void(const std::string&, double)> report) {
  return {.after = [report = std::move(report)](const Pass& pass, const graph::Module&, double seconds) {
    report(pass.name, seconds);
  }};
}

Instrument print_each(std::function<void(const std::string&, const std::string&)> report) {
  return {.after = [report = std::move(report)](const Pass& pass, const graph::Module& result, double) {
    report(pass.name, graph::to_string(result));
  }};
}

Instrument verify_each() {
  return {.after = [](const Pass& pass, const graph::Module& result, double) {
    try {
      graph::verify(result);
    } catch (Error& error) {
      error.add_context("after " + pass.name);
      throw;
    }
  }};
}

}  // namespace onefold::passes
