// All the merges of a small square matrix, by the nearest-neighbour chain algorithm.
//
// D: (n, n), weights: (n,); both are overwritten. chain, formed_at: (n,) working space, the second
// zero at first. a, b, heights: (n - 1,).
// One block, whose threads share each row. Ties go to the previous cluster of the chain, which
// keeps it from running in a circle, and then to the lowest.
#include "common.cuh"

// Every thread gets the least entry of the row, with the first index that has it.
__device__ __forceinline__ void least_of_row(const double* row, int n, double& least, int& index) {
  __shared__ double values[WARPS];
  __shared__ int indices[WARPS];
  least = infinity();
  index = n;
  for (int at = threadIdx.x; at < n; at += THREADS) {
    if (row[at] < least) {
      least = row[at];
      index = at;
    }
  }
  least_across_lanes(least, index);
  __syncthreads();
  if (lane_index() == 0) {
    values[threadIdx.x / WARP] = least;
    indices[threadIdx.x / WARP] = index;
  }
  __syncthreads();
  least = values[lane_index() % WARPS];
  index = indices[lane_index() % WARPS];
  least_across_lanes<WARPS>(least, index);
}

__global__ void __launch_bounds__(THREADS, 1)
    nn_chain(double* D, double* weights, int* chain, double* formed_at, int n, int link,
             int equal_weights, int* a, int* b, double* heights) {
  for (int cluster = threadIdx.x; cluster < n; cluster += THREADS)
    D[i64(cluster) * n + cluster] = infinity();
  // Cluster 0 starts every chain, and is never merged away.
  if (threadIdx.x == 0) chain[0] = 0;
  int length = 1;
  for (int merge = 0; merge < n - 1;) {
    __syncthreads();
    const int top = chain[length - 1], previous = length > 1 ? chain[length - 2] : top;
    const double to_previous = D[i64(top) * n + previous];
    const int kept = lesser(top, previous), gone = greater(top, previous);
    const double kept_weight = weights[kept], gone_weight = weights[gone];
    double least;
    int nearest;
    least_of_row(D + i64(top) * n, n, least, nearest);
    if (least < to_previous) {
      if (threadIdx.x == 0) chain[length] = nearest;
      ++length;
      continue;
    }

    const double total = kept_weight + gone_weight;
    for (int other = threadIdx.x; other < n; other += THREADS) {
      if (other == gone) continue;
      const double from_kept = D[i64(kept) * n + other], from_gone = D[i64(gone) * n + other];
      double value = kept_weight * from_kept + gone_weight * from_gone;
      if (link == MAX) value = greater(from_kept, from_gone);
      else if (link == WARD)
        value =
            (value + weights[other] * (from_kept + from_gone - least)) / (total + weights[other]);
      else value = equal_weights ? (from_kept + from_gone) / 2 : value / total;
      // Rounding must not bring a union nearer than both its parts.
      value = greater(value, lesser(from_kept, from_gone));
      D[i64(kept) * n + other] = D[i64(other) * n + kept] = value;
      D[i64(other) * n + gone] = infinity();
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      weights[kept] = total;
      formed_at[kept] = greater(least, greater(formed_at[kept], formed_at[gone]));
      a[merge] = kept;
      b[merge] = gone;
      heights[merge] = formed_at[kept];
    }
    length = greater(length - 2, 1);
    ++merge;
  }
}
