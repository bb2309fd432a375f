// A record of the matches that checks turned down, for `explain`.
#pragma once

#include <string>
#include <vector>

#include "pattern/registry.h"

namespace onefold::pattern {

struct Decline {
  graph::Origin nodes;  // Of the match's root.
  std::string op;
  std::string entry;
  std::string needs;  // The requirement that failed; empty if it was the entry's plain check.
};

// What the entry's requirements and check have against the match; nothing if they accept it.
std::optional<Decline> objection(const Entry& entry, const Match& match);

// Collects what this thread records while it is the innermost log.
class DeclineLog {
 public:
  DeclineLog();
  DeclineLog(const DeclineLog&) = delete;
  DeclineLog& operator=(const DeclineLog&) = delete;
  ~DeclineLog();

  // Does nothing if there is no log.
  static void record(Decline decline);
  const std::vector<Decline>& declines() const { return declines_; }

 private:
  DeclineLog* outer_;
  std::vector<Decline> declines_;
};

}  // namespace onefold::pattern
