// Gathers points into the transposed panels that the tile routine reads.
//
// points: (any, n_features). rows: (n_panels * TILE,). panels: (n_panels, n_features + 1, TILE), of
// which the last row holds the squared lengths times `keep`.
// A block for each panel. Shared memory turns reads along a point into writes along a feature.
#include "common.cuh"

template <typename S, typename T>
__global__ void __launch_bounds__(THREADS, 8)
    pack(const S* points, const int* rows, const double* origin, int n_features, double keep,
         T* panels) {
  __shared__ T staged[WARP][TILE + 1];
  T* panel = panels + i64(blockIdx.x) * (n_features + 1) * TILE;
  double length = 0;
  for (int first = 0; first < n_features; first += WARP) {
    const int count = lesser(WARP, n_features - first), feature = first + lane_index();
    __syncthreads();
    for (int lane = threadIdx.x / WARP; lane < TILE && feature < n_features; lane += WARPS) {
      const i64 row = rows[i64(blockIdx.x) * TILE + lane];
      staged[lane_index()][lane] = T(widen(points[row * n_features + feature]) - origin[feature]);
    }
    __syncthreads();
    for (int at = 0; at < count && threadIdx.x < TILE; ++at) {
      const T value = staged[at][threadIdx.x];
      panel[i64(first + at) * TILE + threadIdx.x] = value;
      length += double(value) * value;
    }
  }
  if (threadIdx.x < TILE) panel[i64(n_features) * TILE + threadIdx.x] = T(length * keep);
}
