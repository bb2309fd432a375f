#include <gmock/gmock.h>

#include "base/error.h"
#include "passes/pass.h"

namespace onefold::passes {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The passes that ran, each with the value that it saw for the one config key.
std::string trace(Context context) {
  std::string seen;
  const auto run = [&](const graph::Module& module, const Context& given) {
    seen += std::to_string(given.config.at("Light.width"));
    return module;
  };
  context.instruments.emplace_back([&](const Pass& pass, const graph::Module&) { seen += pass.name + " "; });
  run_pipeline({{"Light", 1, run, {{"Light.width", 4}}}, {"Heavy", 3, run}, {"Needed", 0, run}}, {},
               std::move(context));
  return seen;
}

auto refuses_with(const char* text) { return ThrowsMessage<InvalidInput>(HasSubstr(text)); }

TEST(PassManager, RunsWhatTheContextAllows) {
  EXPECT_EQ(trace({}), "4Light 4Heavy 4Needed ");
  EXPECT_EQ(trace({.opt_level = 2, .config = {{"Light.width", 7}}}), "7Light 7Needed ");
  EXPECT_EQ(trace({.opt_level = 0}), "4Needed ");
  EXPECT_EQ(trace({.disabled = {"Light"}}), "4Heavy 4Needed ");
}

TEST(PassManager, RefusesWhatItDoesNotKnow) {
  EXPECT_THAT([] { trace({.config = {{"Light.wdith", 1}}}); }, refuses_with("did you mean 'Light.width'"));
  EXPECT_THAT([] { trace({.disabled = {"heavy"}}); }, refuses_with("did you mean 'Heavy'"));
  EXPECT_THAT([] { trace({.disabled = {"Needed"}}); }, refuses_with("required"));
}

}  // namespace
}  // namespace onefold::passes
