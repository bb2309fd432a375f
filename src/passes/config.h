// The typed options of passes.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <variant>

namespace onefold::passes {

using Setting = std::variant<bool, int64_t, double, std::string>;

struct ConfigKey {
  std::string name;  // In full: "FuseOps.max_depth".
  Setting fallback;  // Its type is the key's.
  std::string summary;
  // The range of a whole number.
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  // `given` in the key's type. Text is parsed, as it comes from a command line; 0 and 1 serve as flags, and
  // whole numbers as reals. Throws InvalidInput for anything else, and for a number out of range.
  Setting accept(const Setting& given) const;
};

// As one would write it after --config KEY=.
std::string to_string(const Setting& setting);
// Splits "a=1,b=2", the value of this key. Throws InvalidInput if it has another form.
std::map<std::string, std::string> assignments_in(const std::string& key, const std::string& text);

}  // namespace onefold::passes
