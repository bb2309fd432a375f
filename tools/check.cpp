// onefold check
#include "base/error.h"
#include "commands.h"
#include "console.h"
#include "driver/open.h"
#include "driver/source.h"
#include "onnx/port_choice.h"

namespace onefold::cli {
namespace {

std::vector<onnx::Problem> find_problems(const Arguments& arguments) {
  const onnx::Source source = driver::read_source(arguments.model);
  if (driver::is_text(source)) {
    driver::read_model(source, arguments.options);  // A text is read only as far as its first fault.
    return {};
  }
  if (!driver::is_compiled(source)) {
    const driver::Options& options = arguments.options;
    return onnx::check_model(source, {options.dims, options.shapes},
                             {options.outputs, options.override_initializers});
  }
  throw InvalidInput("'{}' is a compiled model, which has no nodes to check; try 'onefold info --verify'",
                     arguments.model);
}

void say_problems_json(const std::vector<onnx::Problem>& problems) {
  std::vector<Json> list;
  list.reserve(problems.size());
  for (const onnx::Problem& problem : problems) {
    list.push_back(Json::object({{"node", problem.node}, {"op", problem.op}, {"message", problem.message}}));
  }
  say_json(Json::object({{"ok", problems.empty()}, {"problems", list}}));
}

void say_problems(const std::string& path, const std::vector<onnx::Problem>& problems) {
  for (const onnx::Problem& problem : problems) {
    const std::string place =
        problem.op.empty() ? "" : fmt::format("node '{}' ({}): ", problem.node, problem.op);
    say("{}{}", place, problem.message);
  }
  say("{}: {}.", path,
      problems.empty() ? "every node is valid and supported" : counted(problems.size(), "problem"));
}

}  // namespace

Status check_command(const Arguments& arguments) {
  std::vector<onnx::Problem> problems;
  try {
    problems = find_problems(arguments);
  } catch (const InvalidModel& error) {
    if (arguments.json) say_problems_json({{.message = error.what()}});
    throw;
  } catch (const Unsupported& error) {
    if (arguments.json) say_problems_json({{.message = error.what()}});
    throw;
  }
  if (arguments.json) {
    say_problems_json(problems);
  } else {
    say_problems(arguments.model, problems);
  }
  return problems.empty() ? Status::kDone : Status::kBadInput;
}

}  // namespace onefold::cli
