// The work that is done on the host and not by a kernel: on tuples, references, sequences and optionals, and
// on tensors where the size of the result depends on the data. A routine has the name of its operator.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/object.h"

namespace onefold {

struct HostRoutine {
  std::string_view name;
  size_t least_arguments = 0;
  size_t settings = 0;  // The operator's integer attributes, in the order of their names.
  // May take its arguments apart. Throws InvalidInput if the data do not suit it.
  Object (*run)(Objects& arguments, const Ints& settings) = nullptr;
};

// The positions are stored in .fold files: append only.
std::span<const HostRoutine> host_routines();
std::optional<size_t> find_host_routine(std::string_view name);

}  // namespace onefold
