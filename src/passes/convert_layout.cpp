#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/spelling.h"
#include "passes/change_layouts.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

// Whether each named operator is to have its channels last.
using Choices = std::map<std::string, bool, std::less<>>;

constexpr auto kWindows =
    std::to_array<std::string_view>({"conv1d", "conv2d", "conv3d", "max_pool1d", "max_pool2d", "max_pool3d",
                                     "avg_pool1d", "avg_pool2d", "avg_pool3d"});

bool names_channels_last(const std::string& op, const std::vector<std::string>& layouts) {
  if (std::ranges::find(kWindows, op) == kWindows.end())
    throw InvalidInput("ConvertLayout: '{}' is no convolution or pool{}", op, suggestion(op, kWindows));
  const std::string spatial = op.ends_with("1d") ? "W" : op.ends_with("2d") ? "HW" : "DHW";
  const std::string first = "NC" + spatial;
  const std::string last = "N" + spatial + "C";
  if (layouts.empty() || layouts.size() > 2)
    throw InvalidInput("ConvertLayout: {} takes the layout of its data, and perhaps of its weights", op);
  if (layouts[0] != first && layouts[0] != last)
    throw InvalidInput("ConvertLayout: the data of {} can be {} or {}, not '{}'", op, first, last,
                       layouts[0]);
  if (layouts.size() == 2 && layouts[1] != "default" && layouts[1] != "OI" + spatial) {
    throw InvalidInput(
        "ConvertLayout: the weights of {} are always OI{}, since each kernel packs its own; not '{}'", op,
        spatial, layouts[1]);
  }
  return layouts[0] == last;
}

graph::FunctionPtr convert(const graph::FunctionPtr& function, const Context& context, Choices choices) {
  const std::string key = "ConvertLayout.layouts";
  for (const auto& [op, layout] : assignments_in(key, context.setting<std::string>(key)))
    choices[op] = names_channels_last(op, {layout});
  const auto choose = [&](const graph::Node& window) {
    const auto found = choices.find(window.op->name);
    return found == choices.end() ? std::nullopt : std::optional(found->second);
  };
  return change_layouts(function, {.channels_last = choose});
}

}  // namespace

Pass convert_layout(const Layouts& layouts) {
  Choices choices;
  for (const auto& [op, named] : layouts) choices[op] = names_channels_last(op, named);
  Pass pass = function_pass("ConvertLayout", 0,
                            [choices](const graph::FunctionPtr& function, const Context& context) {
                              return convert(function, context, choices);
                            });
  pass.config = {
      {"ConvertLayout.layouts", std::string(), "The data's layout by operator: conv2d=NHWC,max_pool2d=NHWC"}};
  return pass;
}

}  // namespace onefold::passes
