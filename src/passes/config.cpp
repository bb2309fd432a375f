#include "passes/config.h"

#include <charconv>

#include "base/error.h"

namespace onefold::passes {
namespace {

template <typename T>
T parse_number(const ConfigKey& key, const std::string& text, const char* kind) {
  T value{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || end != text.data() + text.size())
    throw InvalidInput("{} takes {}, not '{}'", key.name, kind, text);
  return value;
}

}  // namespace

Setting ConfigKey::accept(const Setting& given) const {
  const std::string text = to_string(given);
  if (std::holds_alternative<bool>(fallback)) {
    if (text == "true" || text == "True" || text == "1") return true;
    if (text == "false" || text == "False" || text == "0") return false;
    throw InvalidInput("{} must be true or false, not '{}'", name, text);
  }
  if (std::holds_alternative<double>(fallback)) return parse_number<double>(*this, text, "a number");
  if (std::holds_alternative<std::string>(fallback)) {
    if (!std::holds_alternative<std::string>(given)) throw InvalidInput("{} takes text, not {}", name, text);
    return given;
  }
  const auto value = parse_number<int64_t>(*this, text, "a whole number");
  if (value < low || value > high)
    throw InvalidInput("{} must be from {} to {}, not {}", name, low, high, value);
  return value;
}

std::string to_string(const Setting& setting) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, setting);
}

std::map<std::string, std::string> assignments_in(const std::string& key, const std::string& text) {
  std::map<std::string, std::string> assignments;
  for (size_t start = 0; start < text.size();) {
    const std::string item = text.substr(start, text.find(',', start) - start);
    const size_t sign = item.rfind('=');
    if (sign == std::string::npos) throw InvalidInput("{} takes NAME=VALUE,NAME=VALUE, not '{}'", key, text);
    assignments[item.substr(0, sign)] = item.substr(sign + 1);
    start += item.size() + 1;
  }
  return assignments;
}

}  // namespace onefold::passes
