// Timing a model in this process: as a whole, and launch by launch.
#pragma once

#include <span>
#include <vector>

#include "runtime/model.h"

namespace onefold::cli {

struct Latency {
  double median_ms = 0;
  double p95_ms = 0;
};

Latency time_model(const runtime::Model& model, std::span<const Tensor> inputs);

// Each launch with its median time.
std::vector<runtime::LaunchProfile> time_launches(const runtime::Model& model,
                                                  std::span<const Tensor> inputs);

// The most memory that this process has had resident.
int64_t peak_rss_bytes();

}  // namespace onefold::cli
