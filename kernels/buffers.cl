/* Two launches give different results in either order. `source` may be NULL. */
kernel void blend(global uint *target, global const uint *source, uint salt) {
  size_t i = item();
  target[i] = target[i] * 5 + (source ? source[i] : 0x9e37u) + salt + signature();
}

/* Writes bytes that depend on every bit of every argument, and on the local size. */
kernel void stamp(global uchar *target, uchar a, ushort b, ulong c, uint4 d) {
  uint key = a + b * 3u + (uint)c * 5 + (uint)(c >> 32) * 7 + d.x * 11 + d.y * 13 + d.z * 17 + d.w * 19;
  uint group = get_local_size(0) + get_local_size(1) * 3 + get_local_size(2) * 5;
  uint word = key + group + signature();
  target[item()] = (uchar)(word ^ (word >> 8) ^ (word >> 16) ^ (word >> 24));
}

/* Mirrors each work-group through two local arrays, which must not overlap. */
kernel void mirror(global uint *target, local uint *values, local uint *ids, constant uint *bias) {
  size_t i = item(), here = get_local_id(0), there = get_local_size(0) - 1 - here;
  values[here] = target[i];
  ids[here] = signature();
  barrier(CLK_LOCAL_MEM_FENCE);
  target[i] = values[there] * 3 + ids[there] + bias[0];
}
