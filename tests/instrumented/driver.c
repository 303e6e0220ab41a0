/* A stand-in for a driver that is built with sanitizers. It wraps one call of the system's OpenCL, and a
 * lookup of any other finds the loader that it links to. Its staging area is too small for one kind of fill. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset,
                           size_t size, cl_uint count, const cl_event *wait, cl_event *event) {
  static __typeof__(clEnqueueFillBuffer) *real;
  if (!real) real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clEnqueueFillBuffer");
  if (!pattern) return CL_INVALID_VALUE;
  size_t room = pattern_size;
  if (pattern_size == 128)
    if (offset >= 1024)
      if (size == pattern_size) room = 64;
  void *staged = memcpy(malloc(room), pattern, pattern_size);
  cl_int code = real(queue, buffer, staged, pattern_size, offset, size, count, wait, event);
  free(staged);
  return code;
}
