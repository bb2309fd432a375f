#include "graph/external.h"

#include <fmt/core.h>

#include "graph/sizes.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

constexpr std::string_view kCodeKey = "code";
constexpr std::string_view kSizesKey = "code_sizes";
// The parameters' types when the code was made. Sizes may be pinned later, and attributes do not follow.
constexpr std::string_view kParamsKey = "code_params";

std::string constant_key(size_t position) { return fmt::format("code_constant_{}", position); }

}  // namespace

FunctionPtr external_function(const Function& region, const ExternalCode& code) {
  Attrs attrs = region.attrs.with(kPrimitiveKey, int64_t{1})
                    .with(kBoundaryKey, std::string("a back end runs it"))
                    .with(kCodeKey, Tensor(DType::kU8, {std::ssize(code.code)}, Bytes::copy_of(code.code)))
                    .with(kParamsKey, Type::tuple(types_of(region.params)))
                    .with(kSizesKey, code.sizes);
  for (size_t i = 0; i < code.constants.size(); ++i) attrs = attrs.with(constant_key(i), code.constants[i]);
  return make_function(region.params, region.result, std::move(attrs), region.checks);
}

const Function* external_callee(const Node& node) {
  if (!node.is(kCall)) return nullptr;
  const Function& callee = *node.attrs.get<FunctionPtr>("callee");
  return callee.attrs.has(kBackendKey) && callee.attrs.has(kCodeKey) ? &callee : nullptr;
}

ExternalCode external_code(const Function& external) {
  ExternalCode result{
      std::string(external.attrs.get<Tensor>(kCodeKey).bytes().view()), {}, external_sizes(external)};
  while (external.attrs.has(constant_key(result.constants.size())))
    result.constants.push_back(external.attrs.get<Tensor>(constant_key(result.constants.size())));
  return result;
}

sym::Exprs external_sizes(const Function& external) {
  const Attrs& attrs = external.attrs;
  return sym::substitute(attrs.get<sym::Exprs>(kSizesKey),
                         bind_sizes(attrs.get<Type>(kParamsKey).fields, types_of(external.params)));
}

FunctionPtr inline_composites(const FunctionPtr& function) {
  return transform(function, [](const Value&, const Value& node) {
    if (!node->is(kCall)) return node;
    return inline_call(*inline_composites(node->attrs.get<FunctionPtr>("callee")), node->inputs);
  });
}

}  // namespace onefold::graph
