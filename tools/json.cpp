#include "json.h"

#include <nlohmann/json.hpp>

namespace onefold::cli {

using Tree = nlohmann::ordered_json;

struct Json::Value {
  Tree tree;
};

namespace {

std::string dump_tree(const Tree& tree, int indent = -1) {
  return tree.dump(indent, ' ', false, Tree::error_handler_t::replace);
}

}  // namespace

Json::Json(Value value) : value_(std::make_shared<Value>(std::move(value))) {}
Json::Json() : Json(Value{}) {}
Json::Json(bool value) : Json(Value{value}) {}
Json::Json(int64_t value) : Json(Value{value}) {}
Json::Json(double value) : Json(Value{value}) {}
Json::Json(std::string_view text) : Json(Value{text}) {}

Json::Json(const std::vector<Json>& items) {
  auto array = std::make_shared<Value>(Value{Tree::array()});
  for (const Json& item : items) array->tree.push_back(item.value_->tree);
  value_ = std::move(array);
}

Json Json::object(const Members& members) {
  Tree tree = Tree::object();
  for (const auto& [key, value] : members) tree[key] = value.value_->tree;
  return Json(Value{std::move(tree)});
}

std::optional<Json> Json::parse(std::string_view text) {
  // The parser refuses bytes that are not UTF-8. A trip through a JSON string replaces them.
  const std::string repaired = Tree::parse(dump_tree(text));
  Tree tree = Tree::parse(repaired, nullptr, false);
  if (tree.is_discarded()) return std::nullopt;
  return Json(Value{std::move(tree)});
}

bool Json::is_null() const { return value_->tree.is_null(); }

Json Json::operator[](const std::string& key) const {
  const auto found = value_->tree.find(key);
  return found == value_->tree.end() ? Json() : Json(Value{*found});
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  for (const Tree& item : value_->tree) items.push_back(Json(Value{item}));
  return items;
}

Json::Members Json::members() const {
  Members members;
  for (const auto& member : value_->tree.items())
    members.emplace_back(member.key(), Json(Value{member.value()}));
  return members;
}

double Json::number() const { return value_->tree.get<double>(); }

std::string Json::text() const {
  if (is_null()) return {};
  return value_->tree.is_string() ? value_->tree.get<std::string>() : dump_tree(value_->tree);
}

std::string Json::dump() const { return dump_tree(value_->tree, 2); }

}  // namespace onefold::cli
