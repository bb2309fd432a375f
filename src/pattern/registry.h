// Tables of named patterns, and the process's registry of them. Any thread may use the registry.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "pattern/pattern.h"

namespace onefold::pattern {

// A check with a name, which `explain` shows if it fails.
struct Requirement {
  std::string what;  // It follows "needs": "equal shapes".
  std::function<bool(const Match&)> holds;
};

struct Entry {
  std::string name;  // "backend.something"
  Pattern pattern;   // Its names are the captures.
  // May turn a match down. Empty to take them all.
  std::function<bool(const Match&)> check;
  std::vector<Requirement> requirements;  // Each may count on those before it, and `check` on them all.
};

// Earlier entries win, so a table lists the longest first.
using Table = std::vector<Entry>;

// What stands before the first dot of an entry's name; all of it if there is none.
std::string_view backend_of(std::string_view name);

// Appends to the registry. An entry whose name is there already takes the old one's place. Throws
// InvalidInput, and adds nothing, if a name is empty.
void register_patterns(Table table);
// The entries whose names begin with `prefix`, in the order in which they came.
Table registered_patterns(std::string_view prefix = "");
void unregister_patterns(std::string_view prefix);

}  // namespace onefold::pattern
