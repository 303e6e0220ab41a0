#define POSITION(origin) (convert_int4(origin) + (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0))

/* Folds each pixel of a box into one word of `target`. */
#define LOAD(name, type, axes)                                                   \
  kernel void name(global uint *target, read_only type image, uint4 origin) {    \
    uint4 pixel = read_imageui(image, POSITION(origin).axes);                    \
    target[item()] = pixel.x + pixel.y * 3 + pixel.z * 5 + pixel.w * 7;          \
  }

/* Writes a box of pixels. `mask` keeps each channel in range. */
#define STORE(name, type, axes)                                                  \
  kernel void name(write_only type image, uint4 origin, uint salt, uint mask) {  \
    uint4 pixel = (salt + signature() * 7 + (uint4)(0, 51, 102, 153)) & mask;    \
    write_imageui(image, POSITION(origin).axes, pixel);                          \
  }

LOAD(load_1d, image1d_t, x)
LOAD(load_1d_buffer, image1d_buffer_t, x)
LOAD(load_1d_array, image1d_array_t, xy)
LOAD(load_2d, image2d_t, xy)
LOAD(load_2d_array, image2d_array_t, xyzw)
LOAD(load_3d, image3d_t, xyzw)

STORE(store_1d, image1d_t, x)
STORE(store_1d_buffer, image1d_buffer_t, x)
STORE(store_1d_array, image1d_array_t, xy)
STORE(store_2d, image2d_t, xy)
STORE(store_2d_array, image2d_array_t, xyzw)
#ifdef cl_khr_3d_image_writes
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
STORE(store_3d, image3d_t, xyzw)
#endif
