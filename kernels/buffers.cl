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

/* Has many and wide arguments, shows all 64 bits of its id, and takes as long as `rounds` says. */
kernel void churn(global uint *target, uint a, uint b, uint c, uint d, uint e, uint f, uint3 triple, uint rounds, uint16 wide) {
  uint word = a + b * 3 + c * 5 + d * 7 + e * 11 + f * 13 + triple.x * 17 + triple.y * 19 + triple.z * 23;
  uint8 half_way = wide.lo + wide.hi * 3;
  uint4 quarter = half_way.lo + half_way.hi * 5;
  word += quarter.x + quarter.y * 7 + quarter.z * 11 + quarter.w * 13;
  word += signature() + (uint)((ulong)get_global_id(0) >> 32) * 29;
  for (uint round = 0; round < rounds; round++) word = (word ^ (word >> 15)) * 0x2c1b3c6du + 1;
  target[item()] = word;
}

/* Uses `words` words of each local array, in groups of one. The size of its struct is no power of two. */
typedef struct { uint a, b, c; } triple;
kernel void spread(global uint *target, local uint *first, local uint *second, uint words, triple start) {
  uint sum = start.a + start.b * 3 + start.c * 5;
  for (uint i = 0; i < words; i++) first[i] = signature() + i;
  for (uint i = 0; i < words; i++) second[i] = ~i;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = 0; i < words; i++) sum = sum * 3 + first[i] + second[words - 1 - i] * 5;
  target[item()] = sum;
}
