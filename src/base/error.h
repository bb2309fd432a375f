// The errors that Onefold throws. Each is a user's mistake, a gap of ours or a bug of ours, and says which.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace onefold {

class Error : public std::exception {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : message_(fmt::format(format, std::forward<Args>(args)...)) {}

  const char* what() const noexcept override { return message_.c_str(); }

  // Says where it happened, on the way up: catch by reference, add, rethrow.
  void add_context(std::string_view where) { message_ = fmt::format("{}: {}", where, message_); }

 private:
  std::string message_;
};

// The model file is missing, damaged or breaks the rules of its format.
class InvalidModel : public Error {
 public:
  using Error::Error;
};

// The model is valid, and needs something that we lack.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// A tensor, an option or a path that the caller gave is wrong.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

class InternalError : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace onefold

// States an invariant of our own code. It is always checked.
#define ONEFOLD_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::onefold::fail_check(#condition, __FILE_NAME__, __LINE__))
