// A shared run of bytes: allocated, mapped from a file, or borrowed.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace onefold {

class Bytes {
 public:
  Bytes() = default;
  // `owner` keeps the memory alive. It may be null if the caller does that.
  Bytes(std::shared_ptr<const void> owner, const void* data, size_t size);

  // Uninitialised and aligned to a cache line. Large blocks ask for huge pages. Throws std::bad_alloc.
  static Bytes allocate(size_t size);
  static Bytes copy_of(std::string_view text);

  const std::byte* data() const { return data_; }
  // For whoever allocated or lent the memory to fill it.
  std::byte* mutable_data() const { return data_; }
  size_t size() const { return size_; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data_), size_}; }
  Bytes slice(size_t offset, size_t size) const;

 private:
  std::shared_ptr<const void> owner_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace onefold
