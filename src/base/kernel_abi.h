// How the runtime calls generated code. Stored in .fold files, so every change must be an addition.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace onefold {

// A function of the C maths library. One that takes a single argument ignores the second.
using Routine = double (*)(double, double);

// Kernels have no undefined symbols: they call a routine by its position here.
inline constexpr std::array<std::string_view, 18> kRoutineNames{
    "exp",  "log",  "erf",  "tanh",  "sin",   "cos",   "tan", "asin", "acos",
    "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "pow", "fmod", "log1p"};

// A launch is a number of independent tasks, fixed by the sizes alone and never by the thread count.
// One call runs the tasks [begin, end), and returns nonzero if an index taken from data was out of range.
//
// `scratch` is aligned to 64 bytes and belongs to the calling thread for the whole launch. The runtime
// zeroes its first 8 bytes when the launch starts, so a kernel can note there what an earlier task left.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end,
                                   void* scratch, const Routine* routines);

}  // namespace onefold
