// Compiled kernels against the reference evaluator, for each instruction set that this machine can run.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "base/integer.h"
#include "driver/compile.h"
#include "runtime/model.h"
#include "support/graphs.h"

namespace onefold::test {

inline std::vector<std::string> runnable_targets() {
  const size_t host_features = driver::resolve_target("host").features.size();
  std::vector<std::string> names{"x86-64-v2", "x86-64-v3", "x86-64-v4"};
  std::erase_if(names, [&](const std::string& name) {
    return driver::resolve_target(name).features.size() > host_features;
  });
  return names;
}

// How many seeded cases to run: `make test-full` asks for the long sweeps.
inline unsigned cases(unsigned quick) {
  return std::getenv("ONEFOLD_LONG_SWEEPS") == nullptr ? quick : 12 * quick;
}

// Full of rubbish, and touching an inaccessible page at its start or at its end.
inline Tensor fenced_tensor(DType dtype, const Ints& shape, bool at_end) {
  constexpr int64_t kPage = 4096;
  const int64_t size = element_count(shape) * byte_size(dtype);
  const int64_t room = round_up(size, kPage);
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, room + (2 * kPage), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + kPage, room, PROT_READ | PROT_WRITE);
  std::memset(start + kPage, 0x7f, room);
  const std::shared_ptr<void> owner(start, [room](void* memory) { munmap(memory, room + (2 * kPage)); });
  return {dtype, shape, Bytes(owner, start + kPage + (at_end ? room - size : 0), size)};
}

using Sizes = std::map<std::string, int64_t>;

class Sweep : public ::testing::TestWithParam<std::string> {
 protected:
  static Bytes compiled(const FunctionPtr& function, int opt_level = 3) {
    Values params;  // A model's inputs need different names.
    for (const Value& param : function->params)
      params.push_back(graph::parameter("x" + std::to_string(params.size()), param->type));
    const FunctionPtr main = graph::make_function(params, graph::inline_call(*function, params),
                                                  function->attrs, function->checks);
    return driver::compile({.functions = {{"main", main}}}, {.opt_level = opt_level, .target = GetParam()});
  }

  // One thread and two must give the same bits.
  static void expect_reference(const FunctionPtr& function, const Bytes& fold,
                               const std::vector<Tensor>& inputs, double tolerance) {
    const std::vector<Tensor> wanted = ops::evaluate(*function, inputs);
    const std::vector<Tensor> found = run_fenced(runtime::Model(fold, 1), inputs, wanted, true);
    ASSERT_TRUE(found == run_fenced(runtime::Model(fold, 2), inputs, wanted, false))
        << graph::to_string(*function);
    for (size_t i = 0; i < wanted.size(); ++i) {
      ASSERT_TRUE(agree(found[i], wanted[i], tolerance))
          << "output " << i << " of shape " << to_string(wanted[i].shape()) << "\n"
          << graph::to_string(*function);
    }
  }

  // One compile, run with seeded inputs at each set of sizes.
  static void check(const Value& result, const std::vector<Sizes>& all_sizes = {{}}, int opt_level = 3,
                    double tolerance = 2e-5) {
    const FunctionPtr function = function_of(result);
    SCOPED_TRACE(graph::to_string(*function));
    const Bytes fold = compiled(function, opt_level);
    std::mt19937 random(all_sizes.size());
    for (const Sizes& sizes : all_sizes) {
      std::vector<Tensor> inputs;
      for (const Value& param : function->params) {
        Ints shape;
        for (const sym::Expr& size : param->shape())
          shape.push_back(
              sym::evaluate(size, [&](const sym::Atom& symbol) { return sizes.at(symbol.name); }));
        inputs.push_back(random_tensor(param->dtype(), shape, random));
      }
      expect_reference(function, fold, inputs, tolerance);
    }
  }

  // Each of `values` for the symbol "n".
  static std::vector<Sizes> each_n(const Ints& values) {
    std::vector<Sizes> all;
    for (const int64_t n : values) all.push_back({{"n", n}});
    return all;
  }

  const sym::Expr n = sym::symbol("n");
  const sym::Expr m = sym::symbol("m");
  const sym::Expr k = sym::symbol("k");
  // Nothing, and sizes on both sides of each vector width and of their unrolled multiples.
  const Ints odd_sizes{0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 47, 64, 65, 100, 131};

 private:
  static std::vector<Tensor> run_fenced(const runtime::Model& model, const std::vector<Tensor>& inputs,
                                        const std::vector<Tensor>& like, bool at_end) {
    std::vector<Tensor> fenced;
    for (const Tensor& tensor : inputs) {
      fenced.push_back(fenced_tensor(tensor.dtype(), tensor.shape(), at_end));
      std::copy_n(tensor.bytes().data(), tensor.bytes().size(), fenced.back().bytes().mutable_data());
    }
    std::vector<std::optional<Tensor>> out(like.size());
    for (size_t i = 0; i < like.size(); ++i) out[i] = fenced_tensor(like[i].dtype(), like[i].shape(), at_end);
    return model.run(fenced, {.out = out});
  }
};

class Draws {
 public:
  explicit Draws(unsigned seed) : random_(seed) {}
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  int64_t one_of(const Ints& choices) { return choices[random_() % choices.size()]; }
  bool coin() { return between(0, 1) == 1; }

 private:
  std::mt19937 random_;
};

}  // namespace onefold::test
