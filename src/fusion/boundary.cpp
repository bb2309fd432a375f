#include "fusion/boundary.h"

#include <algorithm>

#include "base/error.h"
#include "fusion/fuse_ops.h"

namespace onefold::fusion {

std::string why_apart(const graph::Value& producer, const graph::Value& consumer) {
  const graph::Function* group = group_of(producer);
  ONEFOLD_CHECK(group != nullptr && group_of(consumer) != nullptr);
  if (!producer->type.is_tensor()) return "the parts of the split do not meet again in one group";
  if (std::ranges::find(consumer->inputs, producer) == consumer->inputs.end())
    return "the one does not read the other directly";
  if (!group->attrs.has(kBoundaryKey)) return "the group was made before fusion ran";
  return group->attrs.get<std::string>(kBoundaryKey);
}

}  // namespace onefold::fusion
