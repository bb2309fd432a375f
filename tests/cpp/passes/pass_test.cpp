#include <gmock/gmock.h>

#include "base/error.h"
#include "graph/structure.h"
#include "passes/instruments.h"
#include "passes/pass.h"

namespace onefold::passes {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Pass idle(std::string name, int level) {
  return {.name = std::move(name), .level = level, .run = [](graph::Module module, const Context&) {
            return module;
          }};
}

std::string trace(Context context) {
  std::string seen;
  context.instruments.push_back(time_each([&](const std::string& pass, double) { seen += pass + " "; }));
  Pass needed = idle("Needed", 0);
  needed.essential = true;
  run_pipeline({idle("Light", 1), sequential({idle("Heavy", 3), idle("Risky", kOnRequest)}, "Inner"), needed},
               {}, context, {idle("Elsewhere", 0)});
  return seen;
}

// The value that a pass sees for a key with this default.
Setting seen_as(const Setting& fallback, std::map<std::string, Setting> config) {
  Setting seen;
  const auto run = [&](const graph::Module& module, const Context& context) {
    seen = context.config.at("P.width");
    return module;
  };
  run_pipeline({{"P", 0, run, {{"P.width", fallback, "", 0, 9}}}}, {}, {.config = std::move(config)});
  return seen;
}

auto refuses_with(const char* text) { return ThrowsMessage<InvalidInput>(HasSubstr(text)); }

TEST(PassManager, RunsWhatTheContextAllows) {
  EXPECT_EQ(trace({}), "Light Heavy Needed ");
  EXPECT_EQ(trace({.opt_level = 2}), "Light Needed ");
  EXPECT_EQ(trace({.opt_level = 0, .required = {"Risky"}}), "Risky Needed ");
  EXPECT_EQ(trace({.disabled = {"Light", "Elsewhere"}}), "Heavy Needed ");
  EXPECT_EQ(trace({.disabled = {"Inner"}}), "Light Needed ");
}

TEST(PassManager, APassCalledDirectlyRunsBetweenItsInstruments) {
  std::string seen;
  const Instrument around{[&](const Pass& pass, const graph::Module&) { seen += "<" + pass.name; },
                          [&](const Pass&, const graph::Module&, double) { seen += ">"; }};
  idle("Heavy", 3)({}, {.opt_level = 0, .instruments = {around}});
  EXPECT_EQ(seen, "<Heavy>");
}

TEST(PassManager, GivesEachKeyItsType) {
  EXPECT_EQ(seen_as(4, {}), Setting(4));
  EXPECT_EQ(seen_as(4, {{"P.width", "7"}}), Setting(7));
  EXPECT_EQ(seen_as(false, {{"P.width", 1}}), Setting(true));
  EXPECT_EQ(seen_as(0.5, {{"P.width", 2}}), Setting(2.0));
  EXPECT_EQ(seen_as("a", {{"P.width", "b"}}), Setting("b"));
  EXPECT_THAT([] { seen_as(4, {{"P.width", 1.5}}); }, refuses_with("takes a whole number"));
  EXPECT_THAT([] { seen_as(4, {{"P.width", 10}}); }, refuses_with("from 0 to 9"));
  EXPECT_THAT([] { seen_as(false, {{"P.width", 2}}); }, refuses_with("true or false"));
  EXPECT_THAT([] { seen_as("a", {{"P.width", 2}}); }, refuses_with("takes text"));
  EXPECT_THAT([] { seen_as(4, {{"P.wdith", 1}}); }, refuses_with("did you mean 'P.width'"));
}

TEST(PassManager, RefusesAContextThatMakesNoSense) {
  EXPECT_THAT([] { trace({.disabled = {"heavy"}}); }, refuses_with("did you mean 'Heavy'"));
  EXPECT_THAT([] { trace({.required = {"Rsky"}}); }, refuses_with("did you mean 'Risky'"));
  EXPECT_THAT([] { trace({.disabled = {"Needed"}}); }, refuses_with("required"));
  EXPECT_THAT([] { trace({.disabled = {"Light"}, .required = {"Light"}}); }, refuses_with("required"));
  EXPECT_THAT([] { trace({.opt_level = 4}); }, refuses_with("from 0 to 3"));
}

TEST(PassManager, LetsAUsersExceptionThrough) {
  const Pass failing{.name = "Mine", .run = [](const graph::Module&, const Context&) -> graph::Module {
                       throw std::range_error("mine");
                     }};
  EXPECT_THAT([&] { sequential({failing})({}); }, ThrowsMessage<std::range_error>(testing::StrEq("mine")));
}

TEST(PassManager, VerifyingNamesThePassThatBrokeTheModule) {
  const Pass breaking{.name = "Breaking", .run = [](graph::Module module, const Context&) {
                        const graph::Value stray =
                            graph::parameter("x", graph::Type::tensor(DType::kF32, {}));
                        module.functions["main"] = graph::make_function({}, stray);
                        return module;
                      }};
  EXPECT_THAT([&] { breaking({}, {.instruments = {verify_each()}}); },
              ThrowsMessage<Error>(HasSubstr("after Breaking")));
}

}  // namespace
}  // namespace onefold::passes
