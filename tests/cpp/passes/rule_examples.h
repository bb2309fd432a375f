// Runs a table of rules over examples, and checks that no rule lacks one.
#pragma once

#include <set>

#include "passes/standard.h"
#include "support/graphs.h"

namespace onefold::test {

struct Example {
  Value before;
  std::string after;  // As operators() gives it.
  double tolerance = 0;
};

inline FunctionPtr run_pass(const passes::Pass& pass, const FunctionPtr& function, int level = 3) {
  return passes::run_pipeline({pass}, {.functions = {{"main", function}}}, {.opt_level = level}).main();
}

inline void expect_examples(const pattern::Rules& rules, const std::vector<Example>& examples) {
  std::set<std::string> fired;
  for (const Example& example : examples) {
    const FunctionPtr before = function_of(example.before);
    const FunctionPtr after =
        pattern::rewrite(before, rules, [&](const pattern::Rule& rule) { fired.insert(rule.name); });
    EXPECT_EQ(operators(*after), example.after) << graph::to_string(*before);
    expect_same_values(before, after, example.tolerance);
  }
  for (const pattern::Rule& rule : rules)
    EXPECT_TRUE(fired.contains(rule.name)) << rule.name << " has no example";
}

// For a pass that is no table. It may regroup arithmetic.
inline void expect_results(const passes::Pass& pass, const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    const FunctionPtr before = function_of(example.before);
    const FunctionPtr after = run_pass(pass, before);
    EXPECT_EQ(operators(*after), example.after) << graph::to_string(*before);
    expect_same_values(before, after, 1e-5);
  }
}

inline void expect_unchanged(const passes::Pass& pass, const Values& results) {
  for (const Value& result : results) {
    const FunctionPtr before = function_of(result);
    EXPECT_EQ(run_pass(pass, before), before) << pass.name << " changed\n" << graph::to_string(*before);
  }
}

inline void expect_untouched(const pattern::Rules& rules, const Values& results) {
  for (const Value& result : results) {
    const FunctionPtr before = function_of(result);
    pattern::rewrite(before, rules, [&](const pattern::Rule& rule) {
      ADD_FAILURE() << rule.name << " fired on\n" << graph::to_string(*before);
    });
  }
}

}  // namespace onefold::test
