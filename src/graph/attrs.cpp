#include "graph/attrs.h"

#include <algorithm>

#include "base/error.h"

namespace onefold::graph {

Attrs::Attrs() = default;
Attrs::Attrs(std::initializer_list<Entry> entries) : entries_(entries) {
  std::ranges::sort(entries_, {}, &Entry::first);
}
Attrs::Attrs(const Attrs& other) = default;
Attrs::Attrs(Attrs&& other) noexcept = default;
Attrs::~Attrs() = default;

Attrs& Attrs::operator=(Attrs other) noexcept {
  entries_.swap(other.entries_);
  return *this;
}

Attrs Attrs::without(std::string_view key) const {
  Attrs result = *this;
  std::erase_if(result.entries_, [&](const Entry& entry) { return entry.first == key; });
  return result;
}

Attrs Attrs::with(std::string_view key, Attr value) const {
  Attrs result = without(key);
  const auto place =
      std::ranges::find_if(result.entries_, [&](const Entry& entry) { return entry.first > key; });
  result.entries_.emplace(place, key, std::move(value));
  return result;
}

const Attr* Attrs::find(std::string_view key) const {
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

void Attrs::fail_lookup(std::string_view key) const {
  throw InvalidModel("the attribute '{}' is {}", key, has(key) ? "of the wrong kind" : "missing");
}

}  // namespace onefold::graph
