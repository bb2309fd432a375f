// The graph as text: the .ofir form of docs/ir.md, which src/ofir reads back without loss.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/function.h"

namespace onefold::graph {

inline constexpr int64_t kTextVersion = 1;
// In a text that holds its own weights, they follow this line, in hexadecimal.
inline constexpr std::string_view kWeightsMark = "\n---\n";

// A module's text, with its large tensors apart. The text gives their offsets in `weights` laid end to end.
struct Listing {
  std::string body;
  std::vector<Bytes> weights;

  // With the first line, and then `weights_line` if it is not empty.
  std::string text(std::string_view weights_line = "") const;
};
Listing list_module(const Module& module);

// The whole module, with its large tensors at the end.
std::string to_string(const Module& module);
// For reading only: large tensors are left out.
std::string to_string(const Function& function);

}  // namespace onefold::graph
