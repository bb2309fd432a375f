// What the command prints: results on stdout, and remarks on stderr.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <vector>

#include "json.h"

namespace onefold::cli {

void write_line(std::FILE* stream, std::string_view line);

template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  write_line(stdout, fmt::format(format, std::forward<Args>(args)...));
}

inline void say_json(const Json& value) { write_line(stdout, value.dump()); }

inline void remark(std::string_view text) { write_line(stderr, fmt::format("onefold: {}", text)); }

// "44.6 MiB"
std::string byte_text(double bytes);
// "1 kernel", "2 kernels"
std::string counted(size_t count, std::string_view noun);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// The items of a JSON array.
std::string join(const Json& list);

}  // namespace onefold::cli
