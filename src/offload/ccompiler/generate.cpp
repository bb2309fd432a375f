// Each operator becomes one nest of loops, which writes an output or a block from malloc.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>
#include <unordered_map>

#include "base/file.h"
#include "base/process.h"
#include "offload/ccompiler/ccompiler.h"
#include "offload/tables.h"

namespace onefold::offload::ccompiler {
namespace {

const char* sign_of(const Value& node) {
  const std::optional<scalar::Op> op = ops::as_scalar_op(*node->op);
  if (op == scalar::Op::kAdd) return "+";
  if (op == scalar::Op::kSubtract) return "-";
  if (op == scalar::Op::kMultiply) return "*";
  refuse(node);
}

class Writer {
 public:
  explicit Writer(graph::ExternalCode& code) : code_(code), sizes_(code) {}

  std::string run(const graph::Function& region) {
    for (const Value& param : region.params) take_argument(param);
    for (const Value& node : region.nodes) {
      if (!node->is(graph::kConstant)) continue;
      code_.constants.push_back(*graph::constant_value(node));
      take_argument(node);
    }
    const Values results = results_of(region);
    std::unordered_map<Value, int64_t> uses;
    for (const Value& node : region.nodes) {
      for (const Value& input : node->inputs) ++uses[input];
    }
    for (const Value& node : region.nodes) {
      if (node->is(graph::kConstant) || (node->is(graph::kTuple) && node == region.result)) continue;
      write_node(node, std::ranges::find(results, node) - results.begin(), std::ssize(results));
      for (const Value& input : node->inputs) {
        if (--uses[input] == 0 && names_.at(input).starts_with("held["))
          body_ += fmt::format("  free({0});\n  {0} = 0;\n", names_.at(input));
      }
    }
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      const std::string output = fmt::format("tensors[{}]", arguments_ + i);
      if (names_.at(results[i]) != output)
        body_ += fmt::format("  memcpy({}, {}, {});\n", output, names_.at(results[i]), bytes(results[i]));
    }
    return fmt::format(R"(#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int {0}(void* const* tensors, const int64_t* sizes) {{
  void* held[{1} + 1] = {{0}};
  int failed = 1;
{2}  failed = 0;
end:
  for (int i = 0; i < {1}; ++i) free(held[i]);
  return failed;
}}
)",
                       kEntryName, held_, body_);
  }

 private:
  void take_argument(const Value& value) { names_[value] = fmt::format("tensors[{}]", arguments_++); }

  std::string size(const sym::Expr& e) {
    return e.is_constant() ? e.str() : fmt::format("sizes[{}]", sizes_.add(e));
  }

  std::string bytes(const Value& value) {
    return size(sym::product(value->shape()) * byte_size(value->dtype()));
  }

  // The element at the loops' point. Along an axis of size 1 it stays where it is.
  std::string element(const Value& value, int64_t loops) {
    std::string offset = "0";
    for (int64_t axis = 0; axis < value->rank(); ++axis) {
      offset = fmt::format("({0}) * {1} + ({1} == 1 ? 0 : i{2})", offset, size(value->shape()[axis]),
                           loops - value->rank() + axis);
    }
    return fmt::format("(({}*){})[{}]", c_type(value->dtype()), names_.at(value), offset);
  }

  void write_node(const Value& node, int64_t output, int64_t outputs) {
    const char* const sign = sign_of(node);
    if (c_type(node->dtype()) == nullptr) refuse(node);
    if (output < outputs) {
      names_[node] = fmt::format("tensors[{}]", arguments_ + output);
    } else {
      names_[node] = fmt::format("held[{}]", held_++);
      body_ += fmt::format("  if (!({} = malloc({} + 1))) goto end;\n", names_[node], bytes(node));
    }
    const int64_t loops = node->rank();
    for (int64_t axis = 0; axis < loops; ++axis)
      body_ += fmt::format("  for (int64_t i{0} = 0; i{0} < {1}; ++i{0})\n", axis, size(node->shape()[axis]));
    body_ += fmt::format("    {} = {} {} {};\n", element(node, loops), element(node->inputs[0], loops), sign,
                         element(node->inputs[1], loops));
  }

  graph::ExternalCode& code_;
  SizeList sizes_;
  std::unordered_map<Value, std::string> names_;
  int64_t arguments_ = 0;
  int64_t held_ = 0;
  std::string body_;
};

// CC may hold flags too.
std::vector<std::string> compiler_with(const std::vector<std::string>& arguments) {
  const char* const chosen = std::getenv("CC");
  std::istringstream words(chosen == nullptr ? "" : chosen);
  std::vector<std::string> command;
  for (std::string word; words >> word;) command.push_back(word);
  if (command.empty()) command.emplace_back("cc");
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string build(const std::string& source) {
  const ScratchFolder folder;
  write_file(folder.file("region.c"), source);
  const std::vector<std::string> command =
      compiler_with({"-std=c99", "-O2", "-fwrapv", "-ffp-contract=off", "-shared", "-fPIC", "-o",
                     folder.file("region.so"), folder.file("region.c")});
  const std::optional<int> status = run_program(command, folder.file("log"), /*log_errors=*/true);
  if (status != 0)
    throw Unsupported("the C compiler '{}' failed: {}", command[0],
                      status ? map_file(folder.file("log")).view() : "");
  return std::string(map_file(folder.file("region.so")).view());
}

}  // namespace

const char* c_type(DType dtype) {
  static constexpr std::array<const char*, 13> kNames{
      nullptr,    "int8_t",   "int16_t", "int32_t", "int64_t", "uint8_t", "uint16_t",
      "uint32_t", "uint64_t", nullptr,   nullptr,   "float",   "double"};
  const auto number = static_cast<size_t>(dtype);
  return number < kNames.size() ? kNames[number] : nullptr;
}

std::string missing_compiler() {
  const std::vector<std::string> command = compiler_with({"--version"});
  if (run_program(command, "/dev/null", /*log_errors=*/true) == 0) return {};
  return fmt::format("there is no C compiler '{}'; install one, or name it in CC", command[0]);
}

graph::ExternalCode generate(const graph::FunctionPtr& region) {
  graph::ExternalCode code;
  code.code = build(Writer(code).run(*graph::inline_composites(region)));
  return code;
}

}  // namespace onefold::offload::ccompiler
