#include "base/error.h"

namespace onefold {

void fail_check(const char* condition, const char* file, int line) {
  throw InternalError("'{}' does not hold at {}:{}", condition, file, line);
}

}  // namespace onefold
