// Writes a rewrite and a pass, puts both before the default pipeline, and runs the result.
#include <iostream>
#include <onefold/onefold.hpp>

namespace {

using namespace onefold;

// A rewrite: a*x + a*y becomes a*(x + y), whichever way round the products are written.
Module factor(const Module& module) {
  const Pattern a = Pattern::any().as("a");
  const Pattern sum = Pattern::op("add", {Pattern::op("multiply", {a, Pattern::any().as("x")}),
                                          Pattern::op("multiply", {a, Pattern::any().as("y")})});
  const auto replace = [](const Match& match) {
    const auto& named = match.captures;
    return make("multiply", {named.at("a"), make("add", {named.at("x"), named.at("y")})});
  };
  return rewrite(sum, replace, module);
}

// A pass: each relu also stops at 6.
Module cap_relus(const Module& module) {
  return module.transform([](const Value& node) {
    if (node.op() != "relu" || node.dtype() != DType::kF32) return node;
    return make("minimum", {node, constant(Tensor({}, std::vector{6.0F}))});
  });
}

}  // namespace

int main() try {
  const Module module = Module::parse(R"(
    outputs result
    function main(%a: float32[n], %x: float32[n]) {
      return relu(add(multiply(%a, %x), multiply(2, %a)))
    })");
  std::cout << factor(module).str();

  std::vector<Pass> pipeline = default_pipeline();
  pipeline.insert(pipeline.begin(), {Pass("Factor", factor), Pass("CapRelus", cap_relus)});
  const Model model = compile(module, {.pipeline = pipeline});

  const Tensors outputs = model.run({{"a", Tensor({3}, std::vector{1.0F, -1.0F, 2.0F})},
                                     {"x", Tensor({3}, std::vector{1.0F, 2.0F, 3.0F})}});
  std::cout << "result:";
  for (const float element : outputs.at("result").elements<float>()) std::cout << ' ' << element;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
