// A JSON value. It hides nlohmann-json, which is slow to compile, from the rest of the command.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onefold::cli {

class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  // Implicit, so that an object can be written as a list of pairs. Bytes that are not UTF-8 become U+FFFD.
  Json();
  Json(bool value);
  Json(int64_t value);
  Json(double value);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(std::integral auto value) : Json(static_cast<int64_t>(value)) {}
  Json(const std::vector<Json>& items);
  static Json object(const Members& members);
  // Nothing if the text is not JSON.
  static std::optional<Json> parse(std::string_view text);

  bool is_null() const;
  // Null if there is no such member.
  Json operator[](const std::string& key) const;
  std::vector<Json> items() const;
  Members members() const;
  double number() const;
  // A string's content, nothing for null, and any other value as JSON.
  std::string text() const;
  std::string dump() const;

 private:
  struct Value;
  explicit Json(Value value);

  std::shared_ptr<const Value> value_;
};

}  // namespace onefold::cli
