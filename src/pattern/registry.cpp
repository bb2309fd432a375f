// No check is copied or destroyed under the lock, since one from another language may take a lock of its own.
#include "pattern/registry.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "base/error.h"

namespace onefold::pattern {
namespace {

using Entries = std::vector<std::shared_ptr<const Entry>>;

struct Registry {
  std::mutex mutex;
  Entries entries;
};

// Never destroyed: by the time of exit, the interpreter that owns a check may be gone.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

std::string_view backend_of(std::string_view name) { return name.substr(0, name.find('.')); }

void register_patterns(Table table) {
  Entries fresh;
  for (Entry& entry : table) {
    if (entry.name.empty()) throw InvalidInput("a pattern needs a name to be registered");
    fresh.push_back(std::make_shared<const Entry>(std::move(entry)));
  }
  const std::scoped_lock lock(registry().mutex);
  Entries& entries = registry().entries;
  for (auto& entry : fresh) {
    const auto old = std::ranges::find(entries, entry->name, &Entry::name);
    if (old == entries.end()) {
      entries.push_back(std::move(entry));
    } else {
      old->swap(entry);
    }
  }
}

Table registered_patterns(std::string_view prefix) {
  Entries all;
  {
    const std::scoped_lock lock(registry().mutex);
    all = registry().entries;
  }
  Table table;
  for (const auto& entry : all) {
    if (entry->name.starts_with(prefix)) table.push_back(*entry);
  }
  return table;
}

void unregister_patterns(std::string_view prefix) {
  Entries before;
  const std::scoped_lock lock(registry().mutex);
  before = registry().entries;
  std::erase_if(registry().entries, [&](const auto& entry) { return entry->name.starts_with(prefix); });
}

}  // namespace onefold::pattern
