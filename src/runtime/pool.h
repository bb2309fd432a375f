// What concurrent runs borrow from the process. It stays usable in the child of a fork.
#pragma once

#include <mutex>

#include "runtime/team.h"

namespace onefold::runtime {

// Guards lists of idle things, for a moment at a time. It is never held across a fork.
std::mutex& pool_mutex();

// The use of a team for one run. All models share the teams, so that the workers of one model never spin
// against those of the next. Idle teams sleep, and last as long as the process.
class TeamLease {
 public:
  explicit TeamLease(int size);
  TeamLease(const TeamLease&) = delete;
  TeamLease& operator=(const TeamLease&) = delete;
  ~TeamLease();

  // Null for a size of 1, and when other runs already occupy the CPUs: the caller then works alone.
  Team* team() const { return team_; }

 private:
  Team* team_ = nullptr;
};

}  // namespace onefold::runtime
