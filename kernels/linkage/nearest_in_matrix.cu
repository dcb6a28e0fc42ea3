// The N_NEIGHBORS nearest active clusters of some rows of the cluster matrix.
//
// Results: (gridDim.y, n_rows, N_NEIGHBORS). A warp for each row and slice of the active clusters,
// with UNROLL loads in flight in each lane. Ties go as in neighbor_lists.cuh.
#include "matrix.cuh"
#include "neighbor_lists.cuh"

constexpr int UNROLL = 4;

__global__ void __launch_bounds__(THREADS)
    nearest_in_matrix(const double* matrix, const int* ages, const int* active, const int* rows,
                      const double* scalars, int size, int n_active, int n_rows, int link,
                      double* values, int* indices) {
  __shared__ NeighborLists<double, WARPS> lists;
  const i64 query = warp_index();
  if (query >= n_rows) return;
  const int row = rows[query], own = threadIdx.x / WARP;
  if (lane_index() == 0) lists.clear(own, infinity(), row);
  __syncwarp();
  for (int first = blockIdx.y * UNROLL * WARP; first < n_active;
       first += gridDim.y * UNROLL * WARP) {
    int others[UNROLL];
    double found[UNROLL];
    bool any = false;
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
      const int at = first + i * WARP + lane_index();
      others[i] = at < n_active ? active[at] : row;
      found[i] = current_entry(matrix, ages, size, row, others[i]);
      if (link == WARD) found[i] /= scalars[row] + scalars[others[i]];
      any |= others[i] != row && found[i] <= lists.limit(own);
    }
    in_turn(any, [&] {
#pragma unroll
      for (int i = 0; i < UNROLL; ++i)
        if (others[i] != row) lists.offer(own, found[i], unsigned(others[i] ^ row));
    });
  }
  if (lane_index() == 0) lists.write(own, row, i64(blockIdx.y) * n_rows + query, values, indices);
}
