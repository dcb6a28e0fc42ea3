// layout.Totals, for the n_rows rows from first_row on against the points of each cluster.
//
// points: (n, n_features), sorted by cluster. offsets: (n_clusters + 1,).
// The i-th of the rows counts only the points before diagonal + i.
// In the first kernel, a block takes TILE rows against the clusters slices[y]..slices[y + 1] - 1.
// Each tile passes through shared memory, where two threads run along each row: one adds up, and
// the other keeps the extremes. In the second, a warp folds the rows of one pair of clusters.
#include "tile.cuh"

union TileOrOperands {
  Operands<double> operands;
  double tile[TILE][TILE + 1];
};

// by_row: (4, n_clusters, n_rows) sums, squares, largest and least.
template <int NORM>
__global__ void __launch_bounds__(THREADS, 2)
    row_totals(const double* points, const int* offsets, const int* slices, int first_row,
               int n_rows, int diagonal, int n_clusters, int n_features, double p, int root,
               double* by_row) {
  // The expansion is only a bound, and is never asked for.
  constexpr int EXACT = NORM == EXPANDED ? SQUARES : NORM;
  __shared__ TileOrOperands shared;
  const int stop = first_row + n_rows, top = first_row + blockIdx.x * TILE;
  const int lane = threadIdx.x % TILE, row = top + lane;
  const bool adds = threadIdx.x < TILE;
  const int last_cluster = slices[blockIdx.y + 1];
  int cluster = slices[blockIdx.y], end = offsets[cluster + 1];
  double total = 0, other = adds ? 0 : infinity();  // the sum and squares, or largest and least

  auto finish_cluster = [&] {
    if (row < stop) {
      const i64 plane = i64(n_clusters) * n_rows, at = i64(cluster) * n_rows + row - first_row;
      by_row[(adds ? 0 : 2) * plane + at] = total;
      by_row[(adds ? 1 : 3) * plane + at] = other;
    }
    total = 0;
    other = adds ? 0 : infinity();
    if (++cluster < last_cluster) end = offsets[cluster + 1];
  };

  const int edge = diagonal + blockIdx.x * TILE;
  const int last_column = lesser(offsets[last_cluster], edge + TILE);
  for (int first = offsets[cluster]; first < last_column; first += TILE) {
    OwnValues<double> values;
    distance_tile<EXACT>(shared.operands, MatrixRows<double>{points, top, stop, n_features},
                         MatrixRows<double>{points, first, last_column, n_features}, n_features, p,
                         values);
    __syncthreads();
    for_own_entries([&](int i, int j) {
      shared.tile[first_own_row() + i][first_own_column() + j] = values[i][j];
    });
    __syncthreads();
    if constexpr (EXACT == SQUARES) {
      // From shared memory, since 32 roots in flight would not fit the registers.
      for (int at = threadIdx.x; root && at < TILE * TILE; at += THREADS)
        shared.tile[at / TILE][at % TILE] = sqrt(shared.tile[at / TILE][at % TILE]);
      __syncthreads();
    }
    for (int column = first; column < lesser(first + TILE, last_column); ++column) {
      if (column == end) finish_cluster();
      if (column >= edge + lane) continue;
      const double value = shared.tile[lane][column - first];
      total = adds ? total + value : greater(total, value);
      other = adds ? fma(value, value, other) : lesser(other, value);
    }
  }
  while (cluster < last_cluster) finish_cluster();
}

__global__ void __launch_bounds__(THREADS)
    fold_row_totals(const double* by_row, const int* offsets, int first_row, int n_rows,
                    int n_clusters, int first_cluster, double* sums, double* squares,
                    double* largest, double* least) {
  // Neighbouring warps take neighbouring rows of by_row.
  const int n_own = n_clusters - first_cluster, own = warp_index() % n_own;
  const i64 other = warp_index() / n_own, plane = i64(n_clusters) * n_rows;
  if (other >= n_clusters) return;
  const int begin = greater(offsets[first_cluster + own] - first_row, 0);
  const int end = offsets[first_cluster + own + 1] - first_row;
  double sum = 0, most = 0, fewest = infinity(), square = 0;
  for (int row = begin + lane_index(); row < end; row += WARP) {
    const i64 at = other * n_rows + row;
    sum += by_row[at];
    square += by_row[plane + at];
    most = greater(most, by_row[2 * plane + at]);
    fewest = lesser(fewest, by_row[3 * plane + at]);
  }
  sum = across_lanes(sum, Sum());
  most = across_lanes(most, Greatest());
  fewest = across_lanes(fewest, Least());
  square = across_lanes(square, Sum());
  if (lane_index() == 0) {
    const i64 at = i64(own) * n_clusters + other;
    sums[at] = sum;
    largest[at] = most;
    least[at] = fewest;
    squares[at] = square;
  }
}
