// Handing work over to the Python package.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onefold::cli {

// An interpreter that has the package. Throws InvalidInput, which says that `feature` needs one.
std::string find_python(std::string_view feature);

// Whether it started and ended well. Its standard output goes to `log`, and with `quiet` its errors too.
bool succeeds(std::vector<std::string> command, const std::string& log, bool quiet);

// Replaces this process. Throws InvalidInput if it cannot.
[[noreturn]] void become(std::vector<std::string> command);

}  // namespace onefold::cli
