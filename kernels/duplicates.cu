// Enters each row in a hash table, in which rows with the same bits share a bucket.
//
// points: (n_rows, n_features). table: (n_buckets,), all -1 at first. buckets: (n_rows,).
// A warp for each row. Which bucket some rows get depends on timing, but it always ends up holding
// the first of them.
#include "common.cuh"

constexpr u64 GOLDEN_RATIO = 0x9E3779B97F4A7C15;  // times 2^64; it spreads the bits of a hash

__device__ __forceinline__ u64 bits_of(float value) { return unsigned(__float_as_int(value)); }
__device__ __forceinline__ u64 bits_of(double value) { return __double_as_longlong(value); }

__device__ __forceinline__ u64 mixed(u64 total, u64 word) {
  total = (total ^ word) * GOLDEN_RATIO;
  return total ^ total >> 32;
}

template <typename T>
__global__ void __launch_bounds__(THREADS)
    enter_rows(const T* points, int n_rows, int n_features, i64 n_buckets, int* table,
               i64* buckets) {
  const i64 row = warp_index();
  if (row >= n_rows) return;
  const T* own = points + row * n_features;
  u64 hash = mixed(0, lane_index() + 1);
  for (int feature = lane_index(); feature < n_features; feature += WARP)
    hash = mixed(mixed(hash, bits_of(own[feature])), 0);
  i64 bucket = i64(mixed(across_lanes(hash, Sum()), 0) % u64(n_buckets));
  for (;; bucket = (bucket + 1) % n_buckets) {
    int holder = lane_index() == 0 ? atomicCAS(table + bucket, -1, int(row)) : 0;
    holder = __shfl_sync(ALL_LANES, holder, 0);
    if (holder < 0) break;
    bool differs = false;
    for (int feature = lane_index(); feature < n_features; feature += WARP)
      differs |= bits_of(own[feature]) != bits_of(points[i64(holder) * n_features + feature]);
    if (__ballot_sync(ALL_LANES, differs)) continue;
    if (lane_index() == 0 && row < holder) atomicMin(table + bucket, int(row));
    break;
  }
  if (lane_index() == 0) buckets[row] = bucket;
}
