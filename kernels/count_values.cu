// How often each of 0..n_bins-1 occurs among the values. counts: (n_bins,), zero at the start.
//
// A block takes `span` values, and counts in shared memory first where the bins fit. Integer
// atomics give the same result in any order.
#include "common.cuh"

constexpr int SHARED_BINS = 4096;

__global__ void __launch_bounds__(THREADS)
    count_values(const int* values, i64 n_values, int n_bins, int span, i64* counts) {
  __shared__ int own[SHARED_BINS];
  u64* totals = reinterpret_cast<u64*>(counts);
  const int n_own = n_bins <= SHARED_BINS ? n_bins : 0;
  for (int bin = threadIdx.x; bin < n_own; bin += THREADS) own[bin] = 0;
  __syncthreads();
  const i64 first = i64(blockIdx.x) * span, end = lesser(first + span, n_values);
  for (i64 at = first + threadIdx.x; at < end; at += THREADS) {
    if (n_own) atomicAdd(own + values[at], 1);
    else atomicAdd(totals + values[at], 1ULL);
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < n_own; bin += THREADS)
    if (own[bin]) atomicAdd(totals + bin, u64(own[bin]));
}
