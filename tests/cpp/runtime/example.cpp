#include "example.h"

#include <array>
#include <cstring>

namespace onefold::runtime {
namespace {

constexpr std::array<float, 3> kTable{10, 20, 30};

int32_t twice(void* const* buffers, const int64_t* /*sizes*/, int64_t begin, int64_t end, void* /*scratch*/,
              const Routine* /*routines*/) {
  const auto* const x = static_cast<const float*>(buffers[0]);
  for (int64_t i = begin; i < end; ++i) static_cast<float*>(buffers[1])[i] = 2 * x[i];
  return 0;
}

int32_t add_entry(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end, void* /*scratch*/,
                  const Routine* /*routines*/) {
  const auto* const doubled = static_cast<const float*>(buffers[0]);
  const auto* const index = static_cast<const int64_t*>(buffers[1]);
  const auto* const table = static_cast<const float*>(buffers[2]);
  for (int64_t i = begin; i < end; ++i) {
    if (index[i] < 0 || index[i] >= sizes[0]) return 1;
    static_cast<float*>(buffers[3])[i] = doubled[i] + table[index[i]];
  }
  return 0;
}

// Appends machine code that jumps to a function of this program, and returns where it starts.
uint64_t add_jump(std::string& code, KernelFunction target) {
  const uint64_t entry = code.size();
#if defined(__x86_64__)
  code.append("\xff\x25\x02\0\0\0\0\0", 8);  // jmp [rip + 2]
#else
  code.append("\x50\0\0\x58\0\x02\x1f\xd6", 8);  // ldr x16, . + 8; br x16
#endif
  code.append(reinterpret_cast<const char*>(&target), sizeof target);
  return entry;
}

}  // namespace

Program example_program() {
  using Op = SizeStep::Op;
  using Space = BufferRef::Space;
  enum : SizeId { kZero, kN, kFour, kBytes, kMinusOne, kMinusN, kLimit, kRoom, kEntries };
  Program program{.target = "example", .options_json = "{}", .explain_json = "{}"};
  program.symbols = {"n"};
  program.sizes = {{Op::kConstant, 0},
                   {Op::kSymbol, 0},
                   {Op::kConstant, 4},
                   {Op::kMultiply, kN, kFour},
                   {Op::kConstant, -1},
                   {Op::kMultiply, kN, kMinusOne},
                   {Op::kConstant, 1000000},
                   {Op::kAdd, kLimit, kMinusN},
                   {Op::kConstant, kTable.size()}};
  program.checks = {{kRoom, "n is over the limit"}};
  program.inputs = {{"x", DType::kF32, {{kN, "n"}}}, {"index", DType::kI64, {{kN, "n"}}}};
  program.outputs = {{"y", DType::kF32, {{kN, "n"}}}};
  program.launches = {
      {.name = "twice",
       .entry = add_jump(program.code, twice),
       .buffers = {{Space::kInput, 0}, {Space::kWorkspace, kZero}},
       .tasks = kN,
       .flops = kN,
       .bytes = kBytes},
      {.name = "add_entry",
       .entry = add_jump(program.code, add_entry),
       .buffers = {{Space::kWorkspace, kZero}, {Space::kInput, 1}, {Space::kWeights, 0}, {Space::kOutput, 0}},
       .sizes = {kEntries},
       .tasks = kN,
       .flops = kN,
       .bytes = kBytes,
       .index_error = "no such entry"}};
  program.workspace_bytes = kBytes;
  program.weight_bytes = sizeof kTable;
  return program;
}

Bytes example_file(const Program& program) {
  return write_fold(program, [&](std::byte* weights) {
    std::memset(weights, 0, program.weight_bytes);
    std::memcpy(weights, kTable.data(), sizeof kTable);
  });
}

}  // namespace onefold::runtime
