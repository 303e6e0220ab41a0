/* A small application to record. Its first argument picks what it does, and its second is a count of rounds. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 1024, BYTES = 4 * WORDS };
#define OK(call) do { if ((call) != CL_SUCCESS) { printf("line %d failed\n", __LINE__); exit(9); } } while (0)

static const char *mode;
static int rounds;
static cl_device_id device;
static cl_context context;
static cl_command_queue first, second;
static cl_uint input[WORDS];

static int is(const char *name) { return !strcmp(mode, name); }

static cl_mem buffer(cl_mem_flags flags) { return clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, BYTES, input, NULL); }

static cl_kernel build(const char *source) {
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  OK(clBuildProgram(program, 0, NULL, "-DSECRET_FACTOR=3", NULL, NULL));
  return clCreateKernel(program, "work", NULL);
}

/* One queue uploads and computes, and the other downloads. */
static void pipeline(void) {
  cl_kernel kernel = build(
      is("floats") ? "kernel void work(global const uint *in, global float *out, uint k) { out[get_global_id(0)] = sin(in[get_global_id(0)] * 0.1f + k); }"
      : is("atomics") ? "kernel void work(global const uint *in, global uint *out, uint k) { out[1 + atomic_inc(out) % 1000] = get_global_id(0) + k; }"
                      : "kernel void work(global const uint *in, global uint *out, uint k) { out[get_global_id(0)] = in[get_global_id(0)] * SECRET_FACTOR + k; }");
  cl_mem in = buffer(CL_MEM_READ_ONLY), out = buffer(is("maybe-race") || is("atomics") ? 0 : CL_MEM_WRITE_ONLY);
  cl_uint output[WORDS], waits = !is("race") && !is("maybe-race");
  size_t items = WORDS, group = 16;
  for (cl_uint round = 0; round < (cl_uint)rounds; round++) {
    cl_event computed, read;
    input[round % WORDS] += round;
    OK(clEnqueueWriteBuffer(first, in, CL_FALSE, 0, BYTES, input, 0, NULL, NULL));
    OK(clSetKernelArg(kernel, 0, sizeof in, &in) | clSetKernelArg(kernel, 1, sizeof out, &out) | clSetKernelArg(kernel, 2, 4, &round));
    OK(clEnqueueNDRangeKernel(first, kernel, 1, NULL, &items, &group, 0, NULL, &computed));
    if (!is("no-flush")) OK(clFlush(first));
    if (!waits) usleep(20000);
    OK(clEnqueueReadBuffer(second, out, CL_FALSE, 0, BYTES, output, waits, waits ? &computed : NULL, &read));
    OK(clWaitForEvents(1, &read));
    if (!waits) OK(clFinish(first));
    OK(clReleaseEvent(computed) | clReleaseEvent(read));
  }
  printf("%u\n", output[5]);
}

static void *worker(void *unused) {
  cl_mem own = buffer(0);
  for (int round = 0; round < rounds; round++) {
    cl_uint *mapped = clEnqueueMapBuffer(first, own, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 64, 256, 0, NULL, NULL, NULL);
    mapped[round % 64]++;
    OK(clEnqueueUnmapMemObject(first, own, mapped, 0, NULL, NULL));
  }
  OK(clReleaseMemObject(own));
  return unused;
}

static atomic_int has_arrived;

static void CL_CALLBACK on_read(cl_event event, cl_int status, void *gate) {
  OK(status | clSetUserEventStatus(gate, CL_COMPLETE) | clReleaseEvent(event));
  has_arrived = 1;
}

static void CL_CALLBACK look_at(cl_event event, cl_int status, void *unused) {
  clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, unused);
}

/* Ways of waiting and of cleaning up that real programs have. */
static void idioms(void) {
  pthread_t threads[12];
  for (int i = 0; i < 12; i++) pthread_create(&threads[i], NULL, worker, NULL);
  for (int i = 0; i < 12; i++) pthread_join(threads[i], NULL);
  cl_mem data = buffer(0);
  cl_uint output[WORDS];
  cl_event gate = clCreateUserEvent(context, NULL), event;
  OK(clEnqueueReadBuffer(first, data, CL_FALSE, 0, BYTES, output, 0, NULL, &event));
  OK(clSetEventCallback(event, CL_COMPLETE, on_read, gate) | clFlush(first));
  while (!has_arrived) usleep(100);
  output[0]++;
  OK(clEnqueueWriteBuffer(second, data, CL_FALSE, 0, BYTES, output, 1, &gate, &event) | clFlush(second));
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE;) OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, &status, NULL));
  gate = clCreateUserEvent(context, NULL);
  OK(clEnqueueMarkerWithWaitList(first, 1, &gate, &event) | clSetEventCallback(event, CL_COMPLETE, look_at, NULL));
  OK(clReleaseEvent(event) | clSetUserEventStatus(gate, CL_COMPLETE));
  for (int i = 0; i < 3; i++) OK(clEnqueueReadBuffer(first, data, i == 2, 0, BYTES >> i / 2, output, 0, NULL, NULL));
  size_t left[3] = {0, 0, 0}, right[3] = {32, 0, 0}, region[3] = {32, 8, 1};
  OK(clEnqueueReadBufferRect(first, data, CL_FALSE, left, left, region, 64, 0, 64, 0, output, 0, NULL, NULL));
  OK(clEnqueueReadBufferRect(second, data, CL_TRUE, right, right, region, 64, 0, 64, 0, output, 0, NULL, NULL) | clFinish(first));
  if (clEnqueueReadBuffer(first, data, CL_TRUE, 1, BYTES, output, 0, NULL, NULL) != CL_INVALID_VALUE) exit(9);
  clEnqueueMapBuffer(first, buffer(0), CL_TRUE, CL_MAP_READ, 0, 16, 0, NULL, NULL, NULL);
  OK(clEnqueueFillBuffer(first, data, input, 4, 0, BYTES, 0, NULL, NULL));
  OK(clReleaseMemObject(data) | clReleaseCommandQueue(first) | clReleaseContext(context));
  usleep(20000);
}

static void misuse(void) {
  cl_mem data = buffer(0), mapped = buffer(0);
  cl_event event;
  OK(clEnqueueWriteBuffer(first, data, CL_FALSE, 0, BYTES, input, 0, NULL, &event));
  /* The command keeps the event alive. */
  cl_event gate = clCreateUserEvent(context, NULL), held;
  OK(clEnqueueMarkerWithWaitList(first, 1, &gate, &held) | clReleaseEvent(held));
  OK(clEnqueueMarkerWithWaitList(first, 1, &held, NULL) | clSetUserEventStatus(gate, CL_COMPLETE));
  input[0]++;
  OK(clEnqueueWriteBuffer(first, data, CL_TRUE, 0, BYTES, input, 0, NULL, NULL));
  clEnqueueMapBuffer(first, mapped, CL_TRUE, CL_MAP_WRITE, 0, 16, 0, NULL, NULL, NULL);
  OK(clEnqueueCopyBuffer(first, mapped, data, 0, 0, 16, 0, NULL, NULL) | clFinish(first));
}

/* The bytes that these writes take are not yet there when they are enqueued. */
static void late_bytes(void) {
  cl_mem data = buffer(0);
  cl_event gate = clCreateUserEvent(context, NULL);
  cl_uint staged[WORDS];
  if (is("relays")) OK(clEnqueueReadBuffer(first, buffer(0), CL_FALSE, 0, BYTES, staged, 0, NULL, NULL));
  OK(clEnqueueWriteBuffer(first, data, CL_FALSE, 0, 64, is("relays") ? staged + 4 : input, 1, &gate, NULL));
  input[0]++;
  OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(first));
}

static void CL_CALLBACK nothing(void *unused) { (void)unused; }

int main(int argc, char **argv) {
  cl_platform_id platform;
  mode = argv[1];
  rounds = argc > 2 ? atoi(argv[2]) : 3;
  OK(clGetPlatformIDs(1, &platform, NULL) | clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  if (is("looks")) return 0;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  first = clCreateCommandQueue(context, device, 0, NULL);
  second = clCreateCommandQueue(context, device, 0, NULL);
  for (int i = 0; i < WORDS; i++) input[i] = i * 2654435761u >> 8;
  if (is("idioms")) idioms();
  else if (is("misuse")) misuse();
  else if (is("relays") || is("stores-late")) late_bytes();
  else pipeline();
  fflush(stdout);
  if (is("native")) OK(clEnqueueNativeKernel(first, nothing, NULL, 0, 0, NULL, NULL, 0, NULL, NULL) | clFinish(first));
  if (is("aborts")) abort();
  if (is("hangs")) { puts("hanging"); fflush(stdout); pause(); }
  _exit(is("exits") ? 7 : 0);
}
