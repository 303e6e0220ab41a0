/* The index of this work-item, counted from 0 whatever the global offset is. */
size_t item(void) {
  size_t x = get_global_id(0) - get_global_offset(0);
  size_t y = get_global_id(1) - get_global_offset(1);
  size_t z = get_global_id(2) - get_global_offset(2);
  return (z * get_global_size(1) + y) * get_global_size(0) + x;
}

/* A value that shows the work-item's global id and the number of dimensions. */
uint signature(void) {
  return (uint)get_global_id(0) + (uint)get_global_id(1) * 0x101u + (uint)get_global_id(2) * 0x10001u +
         (get_work_dim() << 28);
}
