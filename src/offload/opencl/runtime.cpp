// A run copies the inputs to the device, launches the kernels, and copies the outputs back.
#include <algorithm>
#include <map>
#include <mutex>

#include "base/archive.h"
#include "base/integer.h"
#include "offload/opencl/device.h"
#include "offload/opencl/opencl.h"
#include "offload/opencl/recipe.h"

namespace onefold::offload::opencl {

#ifdef ONEFOLD_HAS_OPENCL

namespace {

using Memory = std::shared_ptr<_cl_mem>;
using Program = std::shared_ptr<_cl_program>;

// One size for all launches, since some drivers compile a kernel again for each.
constexpr size_t kGroupSize = 64;

Memory allocate(size_t bytes) {
  return make("allocate memory", device().clReleaseMemObject, device().clCreateBuffer, device().context,
              CL_MEM_READ_WRITE, std::max<size_t>(bytes, 1), nullptr);
}

void upload(const Memory& memory, const void* data, size_t bytes) {
  if (bytes == 0) return;
  check(device().clEnqueueWriteBuffer(device().queue, memory.get(), CL_TRUE, 0, bytes, data, 0, nullptr,
                                      nullptr),
        "copy to the device");
}

void download(const Memory& memory, void* data, size_t bytes) {
  if (bytes == 0) return;
  check(device().clEnqueueReadBuffer(device().queue, memory.get(), CL_TRUE, 0, bytes, data, 0, nullptr,
                                     nullptr),
        "copy from the device");
}

Program build(const std::string& source) {
  const Device& cl = device();
  const char* text = source.c_str();
  Program program = make("take a program", cl.clReleaseProgram, cl.clCreateProgramWithSource, cl.context, 1U,
                         &text, nullptr);
  cl_device_fp_config floats = 0;
  cl.clGetDeviceInfo(cl.id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, nullptr);
  const bool rounds_well = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  const char* const options = rounds_well ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  if (cl.clBuildProgram(program.get(), 1, &cl.id, options, nullptr, nullptr) == CL_SUCCESS) return program;
  size_t size = 0;
  cl.clGetProgramBuildInfo(program.get(), cl.id, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  cl.clGetProgramBuildInfo(program.get(), cl.id, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  throw Unsupported("the OpenCL device '{}' cannot build the kernels: {}", device_name(),
                    log.substr(0, log.find('\0')));
}

// What all regions share while any is loaded. They take turns on the one queue, so they can use the same
// storages.
struct Workspace {
  std::mutex mutex;
  std::vector<std::pair<Memory, int64_t>> storages;
  Memory failed = allocate(sizeof(cl_int));
  std::map<std::string, std::weak_ptr<_cl_program>> programs;  // By source: a model's layers often repeat.

  static std::shared_ptr<Workspace> get() {
    static std::mutex guard;
    static std::weak_ptr<Workspace> current;
    const std::scoped_lock lock(guard);
    std::shared_ptr<Workspace> workspace = current.lock();
    if (workspace == nullptr) current = workspace = std::make_shared<Workspace>();
    return workspace;
  }

  Program program_for(const std::string& source) {
    const std::scoped_lock lock(mutex);
    std::erase_if(programs, [](const auto& entry) { return entry.second.expired(); });
    Program program = programs[source].lock();
    if (program == nullptr) programs[source] = program = build(source);
    return program;
  }

  void reserve(size_t number, int64_t bytes) {
    if (storages.size() <= number) storages.resize(number + 1, {nullptr, -1});
    if (storages[number].second < bytes) storages[number] = {allocate(bytes), bytes};
  }
};

class LoadedRegion {
 public:
  explicit LoadedRegion(const runtime::StoredRegion& region) : recipe_(from_archive<Recipe>(region.code)) {
    const Device& cl = device();
    for (const Tensor& constant : region.constants)
      upload(constants_.emplace_back(allocate(constant.bytes().size())), constant.bytes().data(),
             constant.bytes().size());
    if (!recipe_.launches.empty()) program_ = workspace_->program_for(recipe_.source);
    for (const Launch& launch : recipe_.launches) {
      Kernel kernel{make("find a kernel", cl.clReleaseKernel, cl.clCreateKernel, program_.get(),
                         launch.kernel.c_str())};
      check(cl.clGetKernelWorkGroupInfo(kernel.handle.get(), cl.id, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t),
                                        &kernel.group_size, nullptr),
            "describe a kernel");
      kernel.group_size = std::min(kernel.group_size, kGroupSize);
      kernels_.push_back(std::move(kernel));
    }
  }

  void run(const runtime::RegionCall& call) const {
    device();  // Before the lock, which a fork may have left held.
    const std::scoped_lock lock(workspace_->mutex);
    for (size_t i = 0; i < recipe_.storages.size(); ++i)
      workspace_->reserve(i, call.sizes[recipe_.storages[i]]);
    cl_int failed = 0;
    upload(workspace_->failed, &failed, sizeof failed);
    for (size_t i = 0; i < call.inputs.size(); ++i)
      upload(memory(recipe_.inputs[i]), call.inputs[i].bytes().data(), call.inputs[i].bytes().size());
    for (size_t i = 0; i < kernels_.size(); ++i) enqueue(recipe_.launches[i], kernels_[i], call.sizes);
    for (size_t i = 0; i < call.outputs.size(); ++i)
      download(memory(recipe_.outputs[i]), call.outputs[i].bytes().mutable_data(),
               call.outputs[i].bytes().size());
    download(workspace_->failed, &failed, sizeof failed);
    if (failed != 0) throw InvalidInput("an index is out of range");
  }

 private:
  struct Kernel {
    std::shared_ptr<_cl_kernel> handle;
    size_t group_size = 1;
  };

  const Memory& memory(int64_t buffer) const {
    return buffer < 0 ? constants_.at(~buffer) : workspace_->storages.at(buffer).first;
  }

  void enqueue(const Launch& launch, const Kernel& kernel, std::span<const int64_t> sizes) const {
    const Device& cl = device();
    const cl_long tasks = sizes[launch.tasks];
    if (tasks <= 0) return;
    cl_uint position = 0;
    const auto pass = [&](const auto& argument) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
      check(cl.clSetKernelArg(kernel.handle.get(), position++, sizeof argument,
                              static_cast<const void*>(&argument)),
            "take an argument");
    };
    pass(workspace_->failed.get());
    pass(tasks);
    for (const int64_t buffer : launch.buffers) pass(memory(buffer).get());
    for (const int64_t size : launch.sizes) pass(cl_long{sizes[size]});
    const size_t items = round_up(tasks, static_cast<int64_t>(kernel.group_size));
    check(cl.clEnqueueNDRangeKernel(cl.queue, kernel.handle.get(), 1, nullptr, &items, &kernel.group_size, 0,
                                    nullptr, nullptr),
          "launch a kernel");
  }

  Recipe recipe_;
  std::shared_ptr<Workspace> workspace_ = Workspace::get();
  std::vector<Memory> constants_;
  Program program_;
  std::vector<Kernel> kernels_;
};

}  // namespace

runtime::Runner load(const runtime::StoredRegion& region) {
  return std::bind_front(&LoadedRegion::run, std::make_shared<const LoadedRegion>(region));
}

#else

runtime::Runner load(const runtime::StoredRegion& /*region*/) { throw Unsupported("{}", missing_device()); }

#endif

}  // namespace onefold::offload::opencl
