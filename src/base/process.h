// Running other programs, and a place for the files that they read and write.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onefold {

// A new folder under TMPDIR, which is removed with all that it holds.
class ScratchFolder {
 public:
  // Throws InvalidInput.
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string file(std::string_view name) const;

 private:
  std::string path_;
};

// As exec takes them. They point into `command`.
std::vector<char*> words_of(std::vector<std::string>& command);

// Runs a program from PATH, and gives its status as waitpid() does; nothing if it could not start. Its
// standard output goes to the file `log`, and with `log_errors` its errors too.
std::optional<int> run_program(std::vector<std::string> command, const std::string& log, bool log_errors);

}  // namespace onefold
