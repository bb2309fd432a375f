// onefold verify
#include "driver/verify.h"

#include "base/error.h"
#include "commands.h"
#include "console.h"
#include "driver/source.h"
#include "prepare.h"

namespace onefold::cli {
namespace {

Json difference_json(const std::optional<driver::Difference>& difference) {
  if (!difference) return {};
  return Json::object({{"name", difference->name},
                       {"message", difference->message},
                       {"nodes", std::vector<Json>(difference->nodes.begin(), difference->nodes.end())}});
}

void say_verdict(const std::string& path, const driver::Verdict& verdict) {
  for (const auto& difference : {verdict.first_pass, verdict.first_kernel, verdict.first_output}) {
    if (!difference) continue;
    say("{}", difference->message);
    if (!difference->nodes.empty()) say("  nodes: {}", join(difference->nodes));
  }
  if (verdict.ok()) {
    say("{}: the outputs and all {} agree with the reference evaluator.", path,
        counted(verdict.launches, "kernel run"));
  } else {
    say("{}: the compiled code differs from the reference evaluator.", path);
  }
}

}  // namespace

Status verify_command(const Arguments& arguments) {
  const onnx::Source source = driver::read_source(arguments.model);
  if (driver::is_compiled(source)) {
    throw InvalidInput("'{}' is a compiled model, which holds no graph to compare with; verify its source",
                       arguments.model);
  }
  const driver::Verifier verifier(driver::read_model(source, arguments.options), arguments.options);
  Arguments with_inputs = arguments;
  with_inputs.random |= !arguments.names_inputs();
  const runtime::Model model(verifier.fold(), arguments.threads);
  const driver::Verdict verdict = verifier.check(prepare_inputs(with_inputs, {}, model), arguments.threads);
  if (arguments.json) {
    say_json(Json::object({{"ok", verdict.ok()},
                           {"first_output", difference_json(verdict.first_output)},
                           {"first_pass", difference_json(verdict.first_pass)},
                           {"first_kernel", difference_json(verdict.first_kernel)},
                           {"passes", verdict.passes},
                           {"launches", verdict.launches}}));
  } else {
    say_verdict(arguments.model, verdict);
  }
  return verdict.ok() ? Status::kDone : Status::kBadInput;
}

}  // namespace onefold::cli
