// What the parser knows of the function that it is in. Private to this layer.
#pragma once

#include <memory_resource>
#include <set>

#include "ofir/functions.h"

namespace onefold::ofir {

struct Parser::Scope {
  bool is_main = false;
  // Entries among the nodes would leave the heap full of holes, which slow the passes.
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<std::string, graph::Value> values{&arena};  // By key_of.
  std::set<std::string> sizes;                                        // The symbols that are bound so far.
  graph::Values fresh;                                                // The nodes of the current statement.
  std::vector<graph::Check> checks;
  std::vector<std::pair<Token, sym::Expr>> checked;  // A check may come before the node that binds its size.
};

// %7, as the printer names values. %"7" is another name.
inline bool is_numbered(const Token& label) { return label.text[1] >= '0' && label.text[1] <= '9'; }
inline std::string key_of(const Token& label) { return (is_numbered(label) ? "#" : "%") + label.name(); }

}  // namespace onefold::ofir
