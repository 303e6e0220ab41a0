/* What a driver alone allows: commands a second from a loop that generates, models and checks nothing.
 * Each round is a small trace: 2 queues, 4 new buffers of 4 KiB, and 64 commands in one chain of events.
 *   bare_loop SECONDS DEVICE_NAME */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SIZE 4096
#define CHAIN 64

static cl_device_id device;
static cl_context context;
static cl_kernel kernel;
static cl_int status;

static void must(cl_int code) {
  if (code == CL_SUCCESS) return;
  fprintf(stderr, "an OpenCL call returned %d\n", code);
  exit(1);
}

static double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static void find_device(const char *wanted) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  must(clGetPlatformIDs(16, platforms, &count));
  for (cl_uint p = 0; p < count && p < 16; p++) {
    char name[256];
    if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) continue;
    must(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    if (strstr(name, wanted)) return;
  }
  must(CL_DEVICE_NOT_FOUND);
}

static cl_int link_of_chain(int n, cl_command_queue queue, cl_mem first, cl_mem second, cl_event *events) {
  static unsigned char source[SIZE], results[CHAIN][SIZE];
  static const size_t corner[3], box[3] = {24, 8, 2}, global = 256, local = 16;
  cl_uint count = n ? 1 : 0;
  cl_event *done = events + n, *before = n ? done - 1 : NULL;
  switch (n % 7) {
  case 0: return clEnqueueWriteBuffer(queue, first, CL_FALSE, 16, 1024, source, count, before, done);
  case 1: return clEnqueueCopyBuffer(queue, first, second, 0, 64, 1024, count, before, done);
  case 2: return clEnqueueFillBuffer(queue, first, &n, sizeof n, 128, 512, count, before, done);
  case 3: return clEnqueueCopyBufferRect(queue, first, second, corner, corner, box, 32, 512, 64, 1024, count, before, done);
  case 4:
    must(clSetKernelArg(kernel, 0, sizeof first, &first));
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, count, before, done);
  case 5: return clEnqueueMarkerWithWaitList(queue, count, before, done);
  default: return clEnqueueReadBuffer(queue, first, CL_FALSE, 0, SIZE, results[n], count, before, done);
  }
}

static void run_round(void) {
  static unsigned char contents[SIZE];
  cl_command_queue queues[2];
  cl_mem buffers[4];
  cl_event events[CHAIN];
  for (int q = 0; q < 2; q++) {
    queues[q] = clCreateCommandQueue(context, device, 0, &status);
    must(status);
  }
  for (int b = 0; b < 4; b++) {
    buffers[b] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, contents, &status);
    must(status);
  }
  for (int n = 0; n < CHAIN; n++) {
    /* Eight commands go to one queue, which is then flushed for the other's sake. */
    cl_command_queue queue = queues[n >> 3 & 1];
    must(link_of_chain(n, queue, buffers[n & 3], buffers[(n + 1) & 3], events));
    if ((n & 7) == 7) must(clFlush(queue));
  }
  for (int q = 0; q < 2; q++) must(clFinish(queues[q]));
  for (int n = 0; n < CHAIN; n++) must(clReleaseEvent(events[n]));
  for (int b = 0; b < 4; b++) must(clReleaseMemObject(buffers[b]));
  for (int q = 0; q < 2; q++) must(clReleaseCommandQueue(queues[q]));
}

int main(int argc, char **argv) {
  const char *text = "kernel void count(global uint *words) { words[get_global_id(0)]++; }";
  if (argc != 3) return 2;
  find_device(argv[2]);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  must(status);
  cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, &status);
  must(status ? status : clBuildProgram(program, 0, NULL, "", NULL, NULL));
  kernel = clCreateKernel(program, "count", &status);
  must(status);
  run_round();

  double start = clock_seconds(), elapsed, rounds = 0;
  do {
    run_round();
    rounds++;
  } while ((elapsed = clock_seconds() - start) < atof(argv[1]));
  printf("%.0f\n", rounds * CHAIN / elapsed);
  return 0;
}
