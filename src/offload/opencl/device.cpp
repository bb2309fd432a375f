#include "offload/opencl/device.h"

#include <cstring>
#include <optional>
#include <vector>

#include "offload/opencl/opencl.h"

namespace onefold::offload::opencl {

#ifdef ONEFOLD_HAS_OPENCL

namespace {

Library open_loader() {
  // Android has only the second name.
  for (const char* const name : {"libOpenCL.so.1", "libOpenCL.so"}) {
    std::optional<Library> library;
    if (failure_of([&] { library.emplace(name); }).empty()) return *library;
  }
  throw Unsupported("there is no libOpenCL.so.1; install a driver, such as Debian's pocl-opencl-icd");
}

}  // namespace

Device::Device() : library(open_loader()) {
  cl_uint count = 0;
  clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count > 0) check(clGetPlatformIDs(count, platforms.data(), nullptr), "list its platforms");
  for (const cl_device_type kind : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (cl_platform_id platform : platforms) {
      if (id == nullptr && clGetDeviceIDs(platform, kind, 1, &id, nullptr) != CL_SUCCESS) id = nullptr;
    }
  }
  if (id == nullptr)
    throw Unsupported("there is no OpenCL device; install a driver, such as Debian's pocl-opencl-icd");
  cl_int status = CL_SUCCESS;
  context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
  check(status, "make a context");
  queue = clCreateCommandQueue(context, id, 0, &status);
  check(status, "make a queue");
}

std::string Device::info(cl_device_info what) const {
  size_t size = 0;
  if (clGetDeviceInfo(id, what, 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string bytes(size, '\0');
  check(clGetDeviceInfo(id, what, size, bytes.data(), nullptr), "describe its device");
  return bytes;
}

// Never destroyed: the driver's threads outlive us.
const Device& device() {
  static const auto* const instance = new Device();
  if (instance->process != getpid())
    throw Unsupported(
        "an OpenCL driver does not survive a fork; start the process afresh, or fork before using it");
  return *instance;
}

void check(cl_int status, const char* what) {
  if (status != CL_SUCCESS) throw Unsupported("OpenCL could not {}: error {}", what, status);
}

std::string missing_device() { return failure_of(device); }

std::string device_name() {
  const std::string name = missing_device().empty() ? device().info(CL_DEVICE_NAME) : "";
  return name.substr(0, name.find('\0'));
}

int64_t extension_version(const std::string& name) {
  const std::string list = missing_device().empty() ? device().info(CL_DEVICE_EXTENSIONS_WITH_VERSION) : "";
  cl_name_version extension{};
  for (size_t start = 0; start + sizeof extension <= list.size(); start += sizeof extension) {
    std::memcpy(&extension, &list[start], sizeof extension);
    if (name == extension.name) return CL_VERSION_MAJOR(extension.version);
  }
  return 0;
}

#else

std::string missing_device() {
  return "Onefold was built without OpenCL's headers, which are Debian's opencl-c-headers";
}
std::string device_name() { return {}; }
int64_t extension_version(const std::string& /*name*/) { return 0; }

#endif

}  // namespace onefold::offload::opencl
