// onefold compile
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "commands.h"
#include "console.h"
#include "prepare.h"

namespace onefold::cli {

Status compile_command(const Arguments& arguments) {
  if (std::error_code absent; std::filesystem::equivalent(arguments.model, arguments.output, absent)) {
    throw InvalidInput("the output '{}' is the model itself", arguments.output);
  }
  const Prepared prepared = prepare_model(arguments);
  const runtime::Fold& fold = prepared.fold;
  write_file(arguments.output, fold.file.view());
  if (arguments.json) {
    say_json(Json::object({{"output", arguments.output},
                           {"bytes", fold.file.size()},
                           {"kernels", all_launches(fold.program).size()},
                           {"compile_s", prepared.seconds},
                           {"cached", prepared.cached()}}));
  } else {
    say("Wrote {}: {}, {}, {}.", arguments.output, counted(all_launches(fold.program).size(), "kernel"),
        byte_text(static_cast<double>(fold.file.size())), prepared.summary());
  }
  return Status::kDone;
}

}  // namespace onefold::cli
