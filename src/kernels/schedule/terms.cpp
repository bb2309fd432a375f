#include "kernels/schedule/terms.h"

#include <algorithm>

#include "base/error.h"
#include "kernels/axes.h"

namespace onefold::kernels {

Terms terms_of(const Stage& stage, Elements& elements) {
  graph::Shape extents = stage.spatial_extents();
  std::ranges::copy(stage.reduced_extents(), std::back_inserter(extents));
  Terms terms{fresh_index(extents), {}};
  if (sym::product(extents) == 0) return terms;
  try {
    if (stage.anchor == nullptr) return {terms.point, {elements.at(stage.value, terms.point)}};
    const std::vector<sym::Exprs> indices = stage.operand_indices(terms.point);
    for (size_t i = 0; i < indices.size(); ++i)
      terms.values.push_back(elements.at(stage.anchor->inputs[i], indices[i]));
  } catch (const TooManyElements&) {
    throw Unsupported("the stage '{}' would compute an inlined value at too many indices", stage.name);
  }
  return terms;
}

void require_terms(const Stage& stage, const graph::Values& stored) {
  const target::Target any_target;
  const Problem problem{stage.value, stored, any_target};
  loop::Builder builder;
  Elements elements(problem, builder);
  terms_of(stage, elements);
}

}  // namespace onefold::kernels
