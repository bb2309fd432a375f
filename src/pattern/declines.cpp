#include "pattern/declines.h"

#include <algorithm>
#include <utility>

namespace onefold::pattern {
namespace {

thread_local DeclineLog* current_log = nullptr;

}  // namespace

std::optional<Decline> objection(const Entry& entry, const Match& match) {
  const auto failed =
      std::ranges::find_if(entry.requirements, [&](const Requirement& each) { return !each.holds(match); });
  const bool all_hold = failed == entry.requirements.end();
  if (all_hold && (!entry.check || entry.check(match))) return std::nullopt;
  return Decline{match.root()->origin, std::string(match.root()->op->name), entry.name,
                 all_hold ? "" : failed->what};
}

DeclineLog::DeclineLog() : outer_(std::exchange(current_log, this)) {}

DeclineLog::~DeclineLog() { current_log = outer_; }

void DeclineLog::record(Decline decline) {
  if (current_log != nullptr) current_log->declines_.push_back(std::move(decline));
}

}  // namespace onefold::pattern
