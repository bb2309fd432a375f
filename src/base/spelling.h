// Names as people type them.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace onefold {

// ASCII letters, digits and underscores, with no digit first.
bool is_identifier(std::string_view text);
bool is_utf8(std::string_view text);

// "; did you mean 'NAME'?" with the nearest of `names`, to end a message with. Empty if there are none.
std::string suggestion(std::string_view typed, std::span<const std::string_view> names);

}  // namespace onefold
