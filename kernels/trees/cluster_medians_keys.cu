// Gathers rows into columns of integers that sort as the values do (ordered_key).
//
// X: (any, n_features). keys: (n_features, n_rows). A block takes 32 rows, and
// transposes 32 features at a time through shared memory.
#include "common.cuh"

template <typename T>
__global__ void __launch_bounds__(THREADS)
    column_keys(const T* X, const int* rows, int n_rows, int n_features, u64* keys) {
  __shared__ u64 staged[WARP][WARP + 1];
  const int first_row = blockIdx.x * WARP, count = lesser(WARP, n_rows - first_row);
  const int lane = lane_index(), warp = threadIdx.x / WARP;
  for (int begin = 0; begin < n_features; begin += WARP) {
    const int width = lesser(WARP, n_features - begin);
    __syncthreads();
    for (int at = warp; at < count && lane < width; at += WARPS)
      staged[lane][at] =
          ordered_key(widen(X[i64(rows[first_row + at]) * n_features + begin + lane]));
    __syncthreads();
    for (int at = warp; at < width && lane < count; at += WARPS)
      keys[i64(begin + at) * n_rows + first_row + lane] = staged[at][lane];
  }
}
