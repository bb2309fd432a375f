#include "target/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/cpu.h"
#include "base/error.h"

namespace onefold::target {
namespace {

// The levels of the x86-64 psABI, with only the features that kernels can use. Code for the host asks for no
// more than its level, so a .fold moves between machines of one level.
struct Level {
  std::string name;
  std::vector<std::string> added_features;
  int vector_bytes;
  int vector_registers;
  int64_t l2_bytes;  // The smallest that is common at this level.
};

const std::vector<Level>& levels() {
  static const std::vector<Level> table{
      {"x86-64-v2", {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"}, 16, 16, 256 << 10},
      {"x86-64-v3", {"avx", "avx2", "bmi", "bmi2", "f16c", "fma"}, 32, 16, 512 << 10},
      {"x86-64-v4", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}, 64, 32, 1 << 20},
  };
  return table;
}

struct Extension {
  std::string_view name;
  int least_vector_bytes;  // Of the level that it extends.
};
constexpr std::array<Extension, 6> kExtensions{{{"avxvnni", 32},
                                                {"avx512vnni", 64},
                                                {"avx512bf16", 64},
                                                {"amx-tile", 32},
                                                {"amx-int8", 32},
                                                {"amx-bf16", 32}}};

void extend(Target& target, std::string_view name) {
  const auto* extension = std::ranges::find(kExtensions, name, &Extension::name);
  if (extension == kExtensions.end() || extension->least_vector_bytes > target.vector_bytes) {
    std::vector<std::string_view> possible;
    for (const Extension& e : kExtensions) {
      if (e.least_vector_bytes <= target.vector_bytes) possible.push_back(e.name);
    }
    throw InvalidInput("the target '{}' cannot have the extension '{}'; those that it can have are [{}]",
                       target.name, name, fmt::join(possible, ", "));
  }
  if (!target.has(name)) target.extensions.emplace_back(name);
}

void raise_to(Target& target, const Level& level) {
  target.features.insert(target.features.end(), level.added_features.begin(), level.added_features.end());
  target.vector_bytes = level.vector_bytes;
  target.vector_registers = level.vector_registers;
  target.l2_bytes = level.l2_bytes;
}

}  // namespace

bool Target::has(std::string_view feature) const {
  return std::ranges::count(features, feature) + std::ranges::count(extensions, feature) > 0;
}

std::string Target::fingerprint() const {
  return fmt::format("{} {} {} {} {} {}", llvm_cpu, fmt::join(features, ","), fmt::join(extensions, ","),
                     static_cast<int>(precision), l1_bytes, l2_bytes);
}

std::vector<std::string> known_features() {
  Target all;
  for (const Level& level : levels()) raise_to(all, level);
  for (const Extension& extension : kExtensions) all.features.emplace_back(extension.name);
  return all.features;
}

Target target_with_features(std::string name, std::string llvm_cpu,
                            const std::vector<std::string>& features) {
  Target target{.name = std::move(name), .llvm_cpu = std::move(llvm_cpu)};
  const auto present = [&](const std::string& feature) {
    return std::ranges::find(features, feature) != features.end();
  };
  for (const Level& level : levels()) {
    if (!std::ranges::all_of(level.added_features, present)) break;
    raise_to(target, level);
  }
  if (target.features.empty())
    throw Unsupported("the target '{}' lacks SSE4.2: x86-64-v2 is the lowest level", target.name);
  for (const Extension& extension : kExtensions) {
    if (present(std::string(extension.name)) && extension.least_vector_bytes <= target.vector_bytes)
      extend(target, extension.name);
  }
  return target;
}

std::optional<Target> find_target(const std::string& name) {
  if (const size_t plus = name.rfind('+'); plus != std::string::npos) {
    std::optional<Target> target = find_target(name.substr(0, plus));
    if (!target) return std::nullopt;
    extend(*target, name.substr(plus + 1));
    target->name = name;
    return target;
  }
  if (name == "host") {
    const HostCpu& cpu = host_cpu();
    Target target = target_with_features(name, "generic", cpu.features);
    if (cpu.l1_bytes > 0) target.l1_bytes = cpu.l1_bytes;
    if (cpu.l2_bytes > 0) target.l2_bytes = cpu.l2_bytes;
    return target;
  }
  Target target{.name = name, .llvm_cpu = "generic"};
  for (const Level& level : levels()) {
    raise_to(target, level);
    if (level.name == name) return target;
  }
  return std::nullopt;
}

}  // namespace onefold::target
