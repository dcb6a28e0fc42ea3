// Squared Euclidean or L1 distances from rows to centres, in the centres' precision: all of them,
// or each row's least.
//
// X: (n_rows, n_features). centers: (k, n_features). A block takes TILE rows against TILE centres
// at a time. Ties go to the lowest centre.
#include "tile.cuh"

// out: (k, n_rows). The rows are the tile's columns, so that stores are contiguous.
template <typename S, typename T, bool SQUARED>
__global__ void __launch_bounds__(THREADS, 3)
    center_distances(const S* X, const T* centers, int n_rows, int k, int n_features, T* out) {
  __shared__ Operands<T> operands;
  const MatrixRows<S> rows{X, int(blockIdx.x) * TILE, n_rows, n_features};
  for (int first = 0; first < k; first += TILE) {
    OwnValues<T> values;
    distance_tile<SQUARED ? SQUARES : CITYBLOCK>(
        operands, MatrixRows<T>{centers, first, k, n_features}, rows, n_features, T(0), values);
    for_own_entries([&](int i, int j) {
      const int center = first + first_own_row() + i, row = rows.first_row + first_own_column() + j;
      if (center < k && row < n_rows) out[i64(center) * n_rows + row] = values[i][j];
    });
  }
}

template <typename S, typename T, bool SQUARED>
__global__ void __launch_bounds__(THREADS, 3)
    nearest_centers(const S* X, const T* centers, int n_rows, int k, int n_features, int* labels,
                    T* distances) {
  __shared__ Operands<T> operands;
  const MatrixRows<S> rows{X, int(blockIdx.x) * TILE, n_rows, n_features};
  T least[OWN_ROWS];
  int nearest[OWN_ROWS] = {};
#pragma unroll
  for (int i = 0; i < OWN_ROWS; ++i) least[i] = T(infinity());
  for (int first = 0; first < k; first += TILE) {
    OwnValues<T> values;
    distance_tile<SQUARED ? SQUARES : CITYBLOCK>(
        operands, rows, MatrixRows<T>{centers, first, k, n_features}, n_features, T(0), values);
    for_own_entries([&](int i, int j) {
      const int center = first + first_own_column() + j;
      if (center < k && values[i][j] < least[i]) {
        least[i] = values[i][j];
        nearest[i] = center;
      }
    });
  }
#pragma unroll
  for (int i = 0; i < OWN_ROWS; ++i) {
    least_across_lanes<ROW_LANES>(least[i], nearest[i]);
    const int row = rows.first_row + first_own_row() + i;
    if (first_own_column() == 0 && row < n_rows) {
      labels[row] = nearest[i];
      distances[row] = least[i];
    }
  }
}
