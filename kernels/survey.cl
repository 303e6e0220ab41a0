kernel void add_float4(global float4 *sum, global const float4 *a, global const float4 *b) {
  sum[item()] = a[item()] + b[item()];
}

kernel void accumulate(global float *total, float amount) { total[item()] += amount; }

kernel void write_id(global uint *target) { target[item()] = (uint)get_global_id(0); }
