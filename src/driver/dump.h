// The numbered files of --dump-dir.
#pragma once

#include <string>
#include <string_view>

namespace onefold::driver {

class Dump {
 public:
  // With an empty folder name, nothing is wanted.
  explicit Dump(std::string folder);

  bool wanted() const { return !folder_.empty(); }
  void write(std::string_view name, std::string_view content);

 private:
  std::string folder_;
  int count_ = 0;
};

}  // namespace onefold::driver
