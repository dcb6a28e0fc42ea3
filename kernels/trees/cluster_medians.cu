// Each cluster's weighted median of each feature: the midpoint of the lower and the upper one.
//
// keys: (n_features, n_rows) from column_keys, and fixed_point_weights: (n_rows,), both grouped by
// cluster; equal weights have a weight_step of 0. out: (k, n_features), NaN for a cluster
// without rows.
// A block for each cluster and feature finds the lower median a hexadecimal digit at a time. Each
// thread has its own histogram, so there are no atomics.
#include "common.cuh"

constexpr int DIGITS = 16;

__global__ void __launch_bounds__(THREADS)
    cluster_medians(const u64* keys, const i64* fixed_point_weights, int weight_step,
                    const int* offsets, int n_rows, int n_features, double* out) {
  __shared__ i64 histograms[DIGITS][THREADS + 1];
  __shared__ u64 successors[WARPS];
  const int cluster = blockIdx.x / n_features, thread = threadIdx.x;
  const u64* column = keys + i64(blockIdx.x % n_features) * n_rows;
  const int begin = offsets[cluster], end = offsets[cluster + 1];
  if (begin == end) {
    if (thread == 0) out[blockIdx.x] = __longlong_as_double(0x7ff8000000000000LL);
    return;
  }

  u64 lower = 0;
  i64 total = 0, below = 0, equal = 0;
  for (int shift = 60; shift >= 0; shift -= 4) {
    for (int digit = 0; digit < DIGITS; ++digit) histograms[digit][thread] = 0;
    for (int at = begin + thread; at < end; at += THREADS) {
      const u64 digit = (column[at] ^ lower) >> shift;  // larger if an earlier digit differs
      if (digit < DIGITS) histograms[digit][thread] += fixed_point_weights[at * weight_step];
    }
    __syncthreads();
    if (thread < DIGITS) {
      i64 weight = 0;
      for (int other = 0; other < THREADS; ++other) weight += histograms[thread][other];
      histograms[thread][THREADS] = weight;
    }
    __syncthreads();
    for (int digit = 0; digit < DIGITS && shift == 60; ++digit) total += histograms[digit][THREADS];
    int digit = 0;
    for (; 2 * (below + (equal = histograms[digit][THREADS])) < total; ++digit) below += equal;
    lower |= u64(digit) << shift;
  }

  u64 upper = ~0ULL;
  for (int at = begin + thread; at < end; at += THREADS)
    if (column[at] > lower) upper = lesser(upper, column[at]);
  upper = across_lanes(upper, Least());
  if (lane_index() == 0) successors[thread / WARP] = upper;
  __syncthreads();
  if (thread != 0) return;
  for (int warp = 0; warp < WARPS; ++warp) upper = lesser(upper, successors[warp]);
  const bool halved = 2 * (below + equal) == total;
  out[blockIdx.x] = halved ? key_value(lower) / 2 + key_value(upper) / 2 : key_value(lower);
}
