#include "runtime/context.h"

#include <algorithm>
#include <chrono>

#include "base/cpu.h"
#include "base/error.h"
#include "base/integer.h"
#include "runtime/pool.h"
#include "runtime/sizes.h"

namespace onefold::runtime {
namespace {

// Handing out a launch takes about a microsecond, and one core does this much in about that time.
constexpr int64_t kTinyFlops = 128 << 10;
constexpr int64_t kTinyBytes = 64 << 10;

void grow(Bytes& block, size_t size) {
  if (block.data() != nullptr && block.size() >= size) return;
  block = {};  // So that the two never exist together.
  block = Bytes::allocate(size);
}

bool is_aligned(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.bytes().data()) % byte_size(tensor.dtype()) == 0;
}

bool overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& t) { return reinterpret_cast<uintptr_t>(t.bytes().data()); };
  return std::max(start(a), start(b)) < std::min(start(a) + a.bytes().size(), start(b) + b.bytes().size());
}

void check_buffer(const Port& port, const Ints& shape, const Tensor& buffer) {
  if (buffer.dtype() != port.dtype || buffer.shape() != shape) {
    throw InvalidInput("the buffer for output '{}' is {}{}, but the result is {}{}", port.name,
                       name(buffer.dtype()), to_string(buffer.shape()), name(port.dtype), to_string(shape));
  }
  if (!is_aligned(buffer)) {
    throw InvalidInput("the buffer for output '{}' is not aligned to its element size", port.name);
  }
}

void refuse_overlap(const Port& port, const Tensor& buffer, std::span<const Tensor> others,
                    const std::vector<Port>& their_ports, std::string_view kind) {
  for (size_t i = 0; i < others.size(); ++i) {
    if (!overlap(buffer, others[i])) continue;
    throw InvalidInput("the buffer for output '{}' overlaps {} '{}'", port.name, kind, their_ports[i].name);
  }
}

std::vector<Tensor> aligned_copies(std::span<const Tensor> tensors) {
  std::vector<Tensor> aligned(tensors.begin(), tensors.end());
  for (Tensor& tensor : aligned) {
    if (!is_aligned(tensor)) tensor = {tensor.dtype(), tensor.shape(), Bytes::copy_of(tensor.bytes().view())};
  }
  return aligned;
}

}  // namespace

Context::Context(const Fold& fold, const Bytes& code, int threads)
    : program_(fold.program), weights_(fold.weights), threads_(threads), recyclers_(program_.outputs.size()) {
  for (const Launch& launch : program_.launches) {
    steps_.push_back(
        {.job = {.kernel = reinterpret_cast<KernelFunction>(code.mutable_data() + launch.entry)}});
    for (const BufferRef& buffer : launch.buffers) {
      if (buffer.space == BufferRef::Space::kInput) input_uses_.push_back({buffers_.size(), buffer.where});
      if (buffer.space == BufferRef::Space::kOutput) output_uses_.push_back({buffers_.size(), buffer.where});
      buffers_.push_back(nullptr);
    }
    launch_sizes_.resize(launch_sizes_.size() + launch.sizes.size());
  }
}

std::vector<Tensor> Context::run(std::span<const Tensor> inputs, const RunOptions& options) {
  if (!is_bound_to(inputs)) bind(inputs);
  std::vector<Tensor> outputs = make_outputs(inputs, options.out);
  std::vector<Tensor> aligned;
  if (!std::ranges::all_of(inputs, is_aligned)) inputs = aligned = aligned_copies(inputs);
  for (const PortUse& use : input_uses_) buffers_[use.slot] = inputs[use.port].bytes().mutable_data();
  for (const PortUse& use : output_uses_) buffers_[use.slot] = outputs[use.port].bytes().mutable_data();
  launch_all(options.profile);
  return outputs;
}

bool Context::is_bound_to(std::span<const Tensor> inputs) const {
  const auto fits = [&](const Tensor& given, const Port& port) {
    const auto value = [&](const Dimension& dimension) { return sizes_[dimension.size]; };
    return given.dtype() == port.dtype && std::ranges::equal(given.shape(), port.shape, {}, {}, value);
  };
  return !sizes_.empty() && std::ranges::equal(inputs, program_.inputs, fits);
}

void Context::bind(std::span<const Tensor> inputs) {
  Ints sizes = evaluate_sizes(program_, inputs);
  sizes_.clear();  // In case an allocation fails.
  const int64_t stride =
      checked_mul((sizes[program_.scratch_bytes] / kSharingDistance) + 1, kSharingDistance);
  grow(scratch_, checked_mul(stride, threads_));
  grow(arena_, sizes[program_.workspace_bytes]);

  any_parallel_ = false;
  void** buffer = buffers_.data();
  int64_t* size = launch_sizes_.data();
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Launch& launch = program_.launches[i];
    Step& step = steps_[i];
    step.job = {step.job.kernel,
                buffer,
                size,
                sizes[launch.tasks],
                scratch_.mutable_data(),
                static_cast<size_t>(stride)};
    step.parallel =
        step.job.tasks > 1 && (sizes[launch.flops] > kTinyFlops || sizes[launch.bytes] > kTinyBytes);
    any_parallel_ |= step.parallel;
    for (const BufferRef& ref : launch.buffers) *buffer++ = address_of(ref, sizes);
    for (const SizeId id : launch.sizes) *size++ = sizes[id];
  }
  sizes_ = std::move(sizes);
}

void* Context::address_of(const BufferRef& buffer, const Ints& sizes) const {
  if (buffer.space == BufferRef::Space::kWeights) return weights_.mutable_data() + buffer.where;
  if (buffer.space != BufferRef::Space::kWorkspace) return nullptr;
  const int64_t offset = sizes[buffer.where];
  if (offset < 0 || offset > sizes[program_.workspace_bytes]) {
    throw InvalidModel("the program places a value outside its workspace");
  }
  return arena_.mutable_data() + offset;
}

std::vector<Tensor> Context::make_outputs(std::span<const Tensor> inputs,
                                          std::span<const std::optional<Tensor>> out) {
  ONEFOLD_CHECK(out.empty() || out.size() == program_.outputs.size());
  std::vector<Tensor> outputs;
  outputs.reserve(program_.outputs.size());
  for (size_t i = 0; i < program_.outputs.size(); ++i) {
    const Port& port = program_.outputs[i];
    Ints shape = shape_of(port, sizes_);
    if (const std::optional<Tensor> buffer = out.empty() ? std::nullopt : out[i]) {
      check_buffer(port, shape, *buffer);
      refuse_overlap(port, *buffer, inputs, program_.inputs, "input");
      refuse_overlap(port, *buffer, outputs, program_.outputs, "output");
      outputs.push_back(*buffer);
    } else {
      Bytes storage = recyclers_[i].allocate(element_count(shape) * byte_size(port.dtype));
      outputs.emplace_back(port.dtype, std::move(shape), std::move(storage));
    }
  }
  return outputs;
}

void Context::launch_all(std::vector<LaunchProfile>* profile) {
  using Clock = std::chrono::steady_clock;
  const TeamLease lease(any_parallel_ ? threads_ : 1);
  const DefaultFloatMode float_mode;
  if (profile != nullptr) profile->assign(steps_.size(), {});
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (step.job.tasks <= 0) continue;
    const Launch& launch = program_.launches[i];
    const Clock::time_point start = profile != nullptr ? Clock::now() : Clock::time_point();
    const bool shared = step.parallel && lease.team() != nullptr;
    if (!(shared ? lease.team()->run(step.job) : run_alone(step.job))) {
      throw InvalidInput("{}", launch.index_error.empty() ? "an index is out of range" : launch.index_error);
    }
    if (profile != nullptr) {
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      (*profile)[i] = {elapsed.count(), step.job.tasks, sizes_[launch.flops], sizes_[launch.bytes]};
    }
  }
}

}  // namespace onefold::runtime
