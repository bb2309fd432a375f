#include "race.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "console.h"
#include "tensor_files.h"

namespace onefold::cli {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  ScratchFolder() {
    const char* const parent = std::getenv("TMPDIR");
    path_ = fmt::format("{}/onefold-XXXXXX", parent != nullptr && *parent != '\0' ? parent : "/tmp");
    if (mkdtemp(path_.data()) == nullptr) {
      throw InvalidInput("cannot make the folder '{}': {}", path_, std::generic_category().message(errno));
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string file(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

 private:
  std::string path_;
};

// Whether it started and ended well. Its standard output goes to `log`, and with `quiet` its errors too.
bool succeeds(std::vector<std::string> command, const std::string& log, bool quiet) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (quiet) posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (failure != 0 || waitpid(child, &status, 0) != child) return false;
  if (WIFSIGNALED(status) && !quiet)
    remark(fmt::format("error: Python was ended by signal {}", WTERMSIG(status)));
  return status == 0;
}

// pip puts the command beside its interpreter. In a checkout the command is build/bin/onefold.
std::vector<std::string> interpreters() {
  if (const char* const chosen = std::getenv("ONEFOLD_PYTHON")) return {chosen};
  std::error_code unknown;
  const fs::path folder = fs::read_symlink("/proc/self/exe", unknown).parent_path();
  if (unknown) return {"python3"};
  return {folder / "python3", folder.parent_path().parent_path() / ".venv/bin/python", "python3"};
}

std::string find_python(const std::string& log) {
  const std::vector<std::string> candidates = interpreters();
  for (const std::string& python : candidates) {
    if (succeeds({python, "-c", "import onefold._race"}, log, true)) return python;
  }
  throw InvalidInput(
      "--against needs the Python package onefold, and none of {} has it; run 'make' or 'pip install .' in "
      "the source folder, or set ONEFOLD_PYTHON to an interpreter that has it",
      join(candidates));
}

}  // namespace

std::optional<Json> race(const Arguments& arguments, const runtime::Model& model,
                         std::span<const Tensor> inputs) {
  const ScratchFolder scratch;
  const std::string fold = scratch.file("model.fold");
  const std::string archive = scratch.file("inputs.npz");
  const std::string log = scratch.file("result.json");
  setenv("PYTHONSAFEPATH", "1", 1);  // A folder named onefold in the working directory is not the package.
  const std::string python = find_python(log);
  write_file(fold, model.fold().file.view());
  write_npz(archive, model.program().inputs, inputs);
  const bool done = succeeds(
      {python, "-m", "onefold._race", "--model=" + arguments.model, "--fold=" + fold, "--inputs=" + archive,
       fmt::format("--threads={}", model.threads()), "--against=" + join(arguments.against, ",")},
      log, false);
  if (!done) return std::nullopt;
  std::optional<Json> result = Json::parse(map_file(log).view());
  if (!result) throw InternalError("the race printed something other than JSON");
  return result;
}

}  // namespace onefold::cli
