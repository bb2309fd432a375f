#include "kernels/schedule/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "base/error.h"
#include "kernels/schedule/terms.h"
#include "ops/loop_function.h"

namespace onefold::kernels {
namespace {

// The pieces of text between these characters, but for empty ones.
std::vector<std::string> pieces(std::string_view text, std::string_view separators) {
  std::vector<std::string> result;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) result.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return result;
}

std::vector<Step> parse_steps(std::string_view text) {
  std::vector<Step> steps;
  for (const std::string& sentence : pieces(text, ";")) {
    const std::vector<std::string> words = pieces(sentence, "(), \t\n");
    if (words.size() == 1) throw InvalidInput("the step '{}' names no stage", words[0]);
    if (!words.empty()) steps.push_back({words[0], words[1], {words.begin() + 2, words.end()}});
  }
  return steps;
}

const std::vector<std::string>& arguments_of(const Step& step, size_t count) {
  if (step.arguments.size() != count)
    throw InvalidInput("it takes {} arguments after the stage, not {}", count, step.arguments.size());
  return step.arguments;
}

// 0, which is no valid factor, for anything but a number.
int64_t factor_in(const std::string& text) {
  int64_t factor = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, factor).ptr == end ? factor : 0;
}

}  // namespace

std::string Step::str() const {
  return fmt::format("{}({}{}{})", action, stage, arguments.empty() ? "" : ", ", fmt::join(arguments, ", "));
}

Schedule::Schedule(graph::FunctionPtr function)
    : function_(std::move(function)), definition_(cut_into_stages(*function_)) {
  for (const Stage& stage : definition_.stages) nests_.emplace_back(stage);
  if (!function_->attrs.has(ops::kScheduleKey)) return;
  try {
    for (const Step& step : parse_steps(function_->attrs.get<std::string>(ops::kScheduleKey))) apply(step);
  } catch (const InvalidInput& error) {
    throw InvalidModel("the schedule of '{}': {}", name(), error.what());
  }
}

std::string Schedule::name() const {
  return function_->attrs.has(ops::kLoopNameKey) ? function_->attrs.get<std::string>(ops::kLoopNameKey)
                                                 : "unnamed";
}

graph::FunctionPtr Schedule::function() const {
  if (steps_.empty()) return function_;
  std::string text;
  for (const Step& step : steps_) text += (text.empty() ? "" : "; ") + step.str();
  return ops::with_attribute(*function_, ops::kScheduleKey, std::move(text));
}

std::vector<const Stage*> Schedule::stages() const {
  std::vector<const Stage*> stages;
  for (size_t i = 0; i < nests_.size(); ++i) {
    if (nests_[i]) stages.push_back(&definition_.stages[i]);
  }
  return stages;
}

graph::Values Schedule::stored_before(const Stage& stage) const {
  graph::Values stored = definition_.inputs;
  for (const Stage* earlier : stages()) {
    if (earlier == &stage) break;
    stored.push_back(earlier->value);
  }
  return stored;
}

size_t Schedule::find(const std::string& stage) const {
  const auto found = std::ranges::find(definition_.stages, stage, &Stage::name);
  if (found == definition_.stages.end()) {
    std::vector<std::string_view> names;
    for (const Stage* other : stages()) names.push_back(other->name);
    throw InvalidInput("there is no stage '{}'; the stages are [{}]", stage, fmt::join(names, ", "));
  }
  return found - definition_.stages.begin();
}

const Nest& Schedule::nest(const std::string& stage) const {
  const std::optional<Nest>& nest = nests_[find(stage)];
  if (!nest) throw InvalidInput("the stage '{}' is inlined, and has no loops", stage);
  return *nest;
}

void Schedule::apply(const Step& step) {
  try {
    take(step);
  } catch (const Error& error) {
    throw InvalidInput("{} is refused: {}", step.str(), error.what());
  }
  steps_.push_back(step);
}

void Schedule::take(const Step& step) {
  Nest next = nest(step.stage);
  if (step.action == "compute_inline") {
    arguments_of(step, 0);
    compute_inline(find(step.stage));
    return;
  }
  if (step.action == "split") {
    const std::vector<std::string>& arguments = arguments_of(step, 2);
    next.split(arguments[0], factor_in(arguments[1]));
  } else if (step.action == "reorder") {
    next.reorder(step.arguments);
  } else if (step.action == "vectorize") {
    next.mark(arguments_of(step, 1)[0], Loop::Mode::kVectorized);
  } else if (step.action == "unroll") {
    next.mark(arguments_of(step, 1)[0], Loop::Mode::kUnrolled);
  } else if (step.action == "parallel") {
    next.mark(arguments_of(step, 1)[0], Loop::Mode::kParallel);
  } else {
    throw InvalidInput("the steps are compute_inline, split, reorder, vectorize, unroll and parallel");
  }
  nests_[find(step.stage)] = std::move(next);
}

std::vector<const Stage*> Schedule::readers_of(const Stage& inlined) const {
  std::vector<const Stage*> readers = stages();
  std::unordered_set<graph::Value> stored;
  for (const Stage* stage : readers) stored.insert(stage->value);
  std::unordered_set<graph::Value> reading{inlined.value};
  const auto passes_it_on = [&](const graph::Value& input) {
    return reading.contains(input) && !stored.contains(input);
  };
  for (const graph::Value& node : graph::post_order({definition_.result})) {
    if (std::ranges::any_of(node->inputs, passes_it_on)) reading.insert(node);
  }
  std::erase_if(readers, [&](const Stage* stage) { return !reading.contains(stage->value); });
  return readers;
}

void Schedule::compute_inline(size_t place) {
  const Stage& stage = definition_.stages[place];
  if (stage.anchor != nullptr) throw InvalidInput("it is a reduction, which needs loops of its own");
  const graph::Values results = tensors_in(definition_.result);
  if (std::ranges::find(results, stage.value) != results.end())
    throw InvalidInput("it is a result of the function, and must be stored");
  if (std::ranges::find(steps_, stage.name, &Step::stage) != steps_.end())
    throw InvalidInput("its loops have been scheduled, and inlining would drop them");

  std::optional<Nest> own = std::exchange(nests_[place], std::nullopt);
  try {
    for (const Stage* reader : readers_of(stage)) require_terms(*reader, stored_before(*reader));
  } catch (const Error&) {
    nests_[place] = std::move(own);
    throw;
  }
}

}  // namespace onefold::kernels
