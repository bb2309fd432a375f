// The unit in which memory moves, and so the alignment of every buffer that kernels own.
#pragma once

namespace onefold {

inline constexpr int kCacheLine = 64;

}  // namespace onefold
