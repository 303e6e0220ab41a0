/* Each paragraph is one helper. A program gets those whose names it uses; the name is on the first line. */

// FAIL
#define FAIL(...) do { printf("FAIL at line %d: ", __LINE__); printf(__VA_ARGS__); puts(""); _exit(1); } while (0)

// EXPECT
#define EXPECT(...) do { if (!(__VA_ARGS__)) FAIL("%s", #__VA_ARGS__); } while (0)

// NEED
#define NEED(...) do { if (!(__VA_ARGS__)) { puts("cannot run here: " #__VA_ARGS__); _exit(125); } } while (0)

// OK
#define OK(...) do { cl_int code = (__VA_ARGS__); NEED(code < -6 || code > -4); /* resources */ if (code) FAIL("error %d", code); } while (0)

// POISON
#define POISON ((size_t)0x5a5a5a5a5a5a5a5a)

// err
static _Thread_local cl_int err;

// MADE
#define MADE(object) do { OK(err); EXPECT(object); } while (0)

// pick_device
/* The only device; else the one named by the argument, or by the finding; else a GPU; else the first. */
static void pick_device(const char *wanted, const char *found_on) {
  cl_platform_id platforms[16];
  cl_device_id all[256];
  cl_uint platform_count = 0, count = 0, more, best = 0;
  char name[256], chosen[256] = "";
  clGetPlatformIDs(16, platforms, &platform_count);
  for (cl_uint i = 0; i < platform_count && i < 16; i++)
    if (!clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 16, all + count, &more)) count += more < 16 ? more : 16;
  for (cl_uint i = 0; i < count; i++) {
    cl_device_type type;
    OK(clGetDeviceInfo(all[i], CL_DEVICE_NAME, sizeof name, name, NULL) | clGetDeviceInfo(all[i], CL_DEVICE_TYPE, sizeof type, &type, NULL));
    cl_uint rank = wanted && count > 1 ? !!strstr(name, wanted) : strstr(name, found_on) ? 3 : type & CL_DEVICE_TYPE_GPU ? 2 : 1;
    if (rank > best) { best = rank; device = all[i]; strcpy(chosen, name); }
  }
  NEED(best);
  printf("device: %s\n", chosen);
}

// on_alarm
static void on_alarm(int number) { (void)number; (void)!write(1, "FAIL: hang\n", 11); _exit(1); }

// device_value
static cl_ulong device_value(cl_device_info parameter) {
  cl_ulong value = 0;
  return clGetDeviceInfo(device, parameter, sizeof value, &value, NULL) ? 0 : value;
}

// opencl_version
static int opencl_version(void) {
  char text[256];
  OK(clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof text, text, NULL));
  return (text[7] - '0') * 10 + text[9] - '0';
}

// has_format
static int has_format(cl_mem_object_type type, cl_image_format format) {
  cl_image_format all[512];
  cl_uint count = 0;
  clGetSupportedImageFormats(context, CL_MEM_READ_WRITE, type, 512, all, &count);
  while (count && count <= 512 && memcmp(&all[count - 1], &format, sizeof format)) count--;
  return count;
}

// platform
static cl_platform_id platform(void) {
  cl_platform_id id;
  OK(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof id, &id, NULL));
  return id;
}

// devices
static cl_device_id devices[64];

// split_device
static void split_device(void) {
  cl_uint units = device_value(CL_DEVICE_MAX_COMPUTE_UNITS);
  NEED(device_value(CL_DEVICE_PARTITION_MAX_SUB_DEVICES) >= 2);
  OK(clCreateSubDevices(device, (cl_device_partition_property[]){CL_DEVICE_PARTITION_EQUALLY, units / 2, 0}, 64, devices, NULL));
}

// pair_device
static void pair_device(void) {
  cl_device_id all[64];
  cl_uint count;
  char name[256], other[256];
  OK(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 64, all, &count));
  OK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
  devices[0] = device;
  devices[1] = NULL;
  for (cl_uint i = 0; i < count && i < 64 && !devices[1]; i++) {
    OK(clGetDeviceInfo(all[i], CL_DEVICE_NAME, sizeof other, other, NULL));
    if (all[i] != device && !strcmp(name, other)) devices[1] = all[i];
  }
  NEED(devices[1]);
}

// noise
static void noise(unsigned char *out, size_t size, cl_ulong seed) {
  for (size_t i = 0; i < size; i++) {
    cl_ulong word = (seed + 1) * 0xd1342543de82ef95 + (i / 8 + 1) * 0x9e3779b97f4a7c15;
    out[i] = (word ^ word >> 29) >> i % 8 * 8;
  }
}

// floats
/* Whole numbers from 0 to 255. */
static void floats(unsigned char *out, size_t size, cl_uint seed) {
  for (size_t i = 0; i < size; i += 4) {
    float value = (cl_uint)(seed * 0x2545f491 + (i / 4 + 1) * 0x9e3779b9) >> 24;
    memcpy(out + i, &value, size - i < 4 ? size - i : 4);
  }
}

// repeat
static void repeat(unsigned char *out, size_t size, const char *bytes, size_t count) {
  for (size_t i = 0; i < size; i++) out[i] = bytes[i % count];
}

// EXPECT_BYTES
#define EXPECT_BYTES(actual, ...) do { const unsigned char want[] = {__VA_ARGS__}, *got = actual; \
  for (size_t i = 0; i < sizeof want; i++) if (got[i] != want[i]) FAIL("(%s)[%zu] is %#x, not %#x", #actual, i, got[i], want[i]); } while (0)

// checksum
/* FNV-1a. */
static cl_uint checksum(const unsigned char *bytes, size_t size) {
  cl_uint sum = 2166136261u;
  for (size_t i = 0; i < size; i++) sum = (sum ^ bytes[i]) * 16777619u;
  return sum;
}

// copy_rows
/* Copies a box between a mapped image and tightly packed bytes. */
static void copy_rows(int to_image, unsigned char *image, size_t row, size_t slice, unsigned char *packed, size_t width, size_t rows, size_t slices) {
  for (size_t i = 0; i < rows * slices; i++) {
    unsigned char *mapped = image + i / rows * slice + i % rows * row;
    memcpy(to_image ? mapped : packed + i * width, to_image ? packed + i * width : mapped, width);
  }
}

// lend
/* Reuses an object's host memory as soon as the driver says that the object is gone. */
static void CL_CALLBACK reuse(cl_mem memory, void *loan) { (void)memory; memset((void *)((size_t *)loan)[0], 0x5a, ((size_t *)loan)[1]); }
static void lend(cl_mem memory, void *host, size_t size) {
  OK(clSetMemObjectDestructorCallback(memory, reuse, memcpy(malloc(16), (size_t[]){(size_t)host, size}, 16)));
}

// status_of
static cl_int status_of(cl_event event) {
  cl_int status;
  OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  return status;
}

// EXPECT_INFO
#define EXPECT_INFO(query, object, parameter, type, ignored, wanted) do { type got = (type)POISON; size_t size = 0; \
  OK(query(object, parameter, sizeof got, &got, &size)); \
  if ((got & ~(type)(ignored)) != (type)(wanted) || size != sizeof got) FAIL(#parameter " is %#llx", (unsigned long long)got); } while (0)

// expect_timestamps
static void expect_timestamps(cl_event event) {
  cl_uint last = opencl_version() < 20 ? CL_PROFILING_COMMAND_END : CL_PROFILING_COMMAND_COMPLETE;
  cl_ulong earlier = 0;
  for (cl_uint stage = CL_PROFILING_COMMAND_QUEUED; stage <= last; stage++) {
    cl_ulong time = POISON;
    OK(clGetEventProfilingInfo(event, stage, sizeof time, &time, NULL));
    EXPECT(time != POISON && time >= earlier);
    earlier = time;
  }
}

// settle
/* Pushes a fill through a private queue, which gives the driver time to start whatever it takes to be ready. */
static void settle(cl_device_id on) {
  static cl_context owner; static cl_command_queue queue; static cl_mem buffer;
  if (owner != context) { owner = context; queue = clCreateCommandQueue(owner, on, 0, NULL); buffer = clCreateBuffer(owner, 0, 4, NULL, NULL); }
  cl_event event;
  OK(clEnqueueFillBuffer(queue, buffer, &(cl_uint){0}, 4, 0, 4, 0, NULL, &event) | clFlush(queue));
  for (int i = 0; i < 40 && (i == 0 || status_of(event) > CL_COMPLETE); i++) usleep(50);
  OK(clReleaseEvent(event));
}

// await
static void await(atomic_int *flag) {
  while (!*flag) sched_yield();
}

// build
static cl_program build(const char *source) {
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &err);
  OK(err ? err : clBuildProgram(program, 0, NULL, "", NULL, NULL));
  return program;
}

// command_buffers_from
/* Whether cl_khr_command_buffer has at least version 0.9.`patch`. */
static int command_buffers_from(cl_uint patch) {
  cl_name_version all[512];
  size_t size = 0;
  clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof all, all, &size);
  for (size_t i = 0; i < size / sizeof *all; i++)
    if (!strcmp(all[i].name, "cl_khr_command_buffer")) return all[i].version >= CL_MAKE_VERSION(0, 9, patch);
  return 0;
}

// simultaneous_use
/* CL_COMMAND_BUFFER_FLAGS_KHR with SIMULTANEOUS_USE, which 0.9.8 made the default. */
static const cl_ulong *simultaneous_use(void) {
  static const cl_ulong properties[] = {0x1293, 1, 0};
  return command_buffers_from(8) ? NULL : properties;
}

// EXTENSION
/* The headers follow one version of the extension and drivers another, so its calls go unprototyped. */
#define EXTENSION(type, name) ((type (*)(void *, ...))clGetExtensionFunctionAddressForPlatform(platform(), #name))

// RECORD
/* Version 0.9.5 gave the recording calls a third parameter, their properties. */
#define RECORD(name, buffer, ...) (command_buffers_from(5) ? EXTENSION(cl_int, name)(buffer, NULL, NULL, __VA_ARGS__) \
                                                           : EXTENSION(cl_int, name)(buffer, NULL, __VA_ARGS__))
