#include "timing.h"

#include <algorithm>
#include <fstream>
#include <functional>

#include "prepare.h"

namespace onefold::cli {
namespace {

constexpr double kWarmUpSeconds = 0.2;
constexpr double kUsualSeconds = 1;
constexpr double kLongestSeconds = 10;
constexpr int kFewestRuns = 3;
constexpr int kUsualRuns = 20;
constexpr int kMostRuns = 10000;

// A second's worth of runs, or more for a slow model, within reason.
void repeat(const std::function<void()>& run) {
  const Stopwatch watch;
  for (int runs = 1; runs <= kMostRuns; ++runs) {
    run();
    if (runs >= kFewestRuns && watch.seconds() >= (runs >= kUsualRuns ? kUsualSeconds : kLongestSeconds))
      break;
  }
}

void warm_up(const runtime::Model& model, std::span<const Tensor> inputs) {
  const Stopwatch watch;
  model.run(inputs);
  while (watch.seconds() < kWarmUpSeconds) model.run(inputs);
}

double percentile(std::vector<double>& samples, ptrdiff_t percent) {
  const auto chosen = samples.begin() + ((std::ssize(samples) - 1) * percent + 50) / 100;
  std::ranges::nth_element(samples, chosen);
  return *chosen;
}

}  // namespace

Latency time_model(const runtime::Model& model, std::span<const Tensor> inputs) {
  warm_up(model, inputs);
  std::vector<double> times;
  repeat([&] {
    const Stopwatch watch;
    model.run(inputs);
    times.push_back(watch.seconds() * 1e3);
  });
  return {percentile(times, 50), percentile(times, 95)};
}

std::vector<runtime::LaunchProfile> time_launches(const runtime::Model& model,
                                                  std::span<const Tensor> inputs) {
  warm_up(model, inputs);
  std::vector<runtime::LaunchProfile> launches;
  std::vector<std::vector<double>> times(all_launches(model.program()).size());
  repeat([&] {
    model.run(inputs, {.profile = &launches});
    for (size_t i = 0; i < times.size(); ++i) times[i].push_back(launches[i].seconds);
  });
  for (size_t i = 0; i < times.size(); ++i) launches[i].seconds = percentile(times[i], 50);
  return launches;
}

// getrusage would include the peak of the process that started us.
int64_t peak_rss_bytes() {
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

}  // namespace onefold::cli
