// Sums over the rows of each cluster, in a fixed order and with no atomics.
//
// X: (n_rows, n_features). rows, offsets: the rows, grouped by cluster. centers: (k, n_features).
// A warp for each cluster, slice of its rows (blockIdx.y) and 32 features, with lanes along the
// features. The caller adds up the slices. A row's weight is at row * weight_step.
#include "common.cuh"

// Writes out[slice][cluster][column] = the sum of term(row, cluster, column).
template <typename Total, typename Term>
__device__ __forceinline__ void sum_slice(const int* rows, const int* offsets, int k, int n_columns,
                                          Total* out, Term term) {
  const int n_groups = (n_columns + WARP - 1) / WARP;
  const i64 cluster = warp_index() / n_groups;
  const int column = warp_index() % n_groups * WARP + lane_index();
  if (cluster >= k || column >= n_columns) return;
  Total total = 0;
#pragma unroll 4
  for (int at = offsets[cluster] + blockIdx.y; at < offsets[cluster + 1]; at += gridDim.y)
    total += term(i64(rows[at]), cluster, column);
  out[(i64(blockIdx.y) * k + cluster) * n_columns + column] = total;
}

// Sums weight * (row - centre), and in one more column the weight.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    cluster_sums(const T* X, const int* rows, const int* offsets, const double* weights,
                 int weight_step, const double* centers, int k, int n_features, double* out) {
  sum_slice(rows, offsets, k, n_features + 1, out, [&](i64 row, i64 cluster, int column) {
    if (column == n_features) return weights[row * weight_step];
    const double center = centers[cluster * n_features + column];
    return weights[row * weight_step] * (widen(X[row * n_features + column]) - center);
  });
}

// Sums the weight of the rows above the centre, less that of the rows below it.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    side_balance(const T* X, const int* rows, const int* offsets, const i64* fixed_point_weights,
                 int weight_step, const double* centers, int k, int n_features, i64* out) {
  sum_slice(rows, offsets, k, n_features, out, [&](i64 row, i64 cluster, int column) {
    const double value = widen(X[row * n_features + column]);
    const double center = centers[cluster * n_features + column];
    return fixed_point_weights[row * weight_step] * (int(value > center) - int(value < center));
  });
}
