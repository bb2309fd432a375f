// The OpenCL loader's functions, found when they are first needed, and the process's one device.
#pragma once

#if __has_include(<CL/cl.h>)
#define ONEFOLD_HAS_OPENCL
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <unistd.h>

#include <memory>
#include <string>

#include "offload/library.h"

namespace onefold::offload::opencl {

struct Device {
  Library library;

#define FUNCTION(name) decltype(::name)* const name = library.get<decltype(::name)>(#name)
  FUNCTION(clGetPlatformIDs);
  FUNCTION(clGetDeviceIDs);
  FUNCTION(clGetDeviceInfo);
  FUNCTION(clCreateContext);
  FUNCTION(clCreateCommandQueue);
  FUNCTION(clCreateBuffer);
  FUNCTION(clReleaseMemObject);
  FUNCTION(clCreateProgramWithSource);
  FUNCTION(clBuildProgram);
  FUNCTION(clGetProgramBuildInfo);
  FUNCTION(clReleaseProgram);
  FUNCTION(clCreateKernel);
  FUNCTION(clGetKernelWorkGroupInfo);
  FUNCTION(clSetKernelArg);
  FUNCTION(clReleaseKernel);
  FUNCTION(clEnqueueWriteBuffer);
  FUNCTION(clEnqueueReadBuffer);
  FUNCTION(clEnqueueNDRangeKernel);
#undef FUNCTION

  pid_t process = getpid();
  cl_device_id id = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;

  Device();
  // The bytes of a property; none if the device does not have it.
  std::string info(cl_device_info what) const;
};

// Throws Unsupported if there is none, or if this process was forked from one that had opened it.
const Device& device();

// Throws Unsupported unless the call went well. `what` follows "OpenCL could not".
void check(cl_int status, const char* what);

// Owns what `create` gives. Its last parameter is for the status.
template <typename Object, typename... Parameters, typename... Arguments>
std::shared_ptr<Object> make(const char* what, cl_int (*release)(Object*), Object* (*create)(Parameters...),
                             Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Object* const object = create(arguments..., &status);
  check(status, what);
  return {object, [release, process = getpid()](Object* each) {
            if (getpid() == process) release(each);
          }};
}

}  // namespace onefold::offload::opencl

#endif
