// The passes that bring points into range: column extremes, an exact move, and unit rows.
//
// X: (n_rows, n_features).
#include "common.cuh"

// low, high: (n_parts, n_features), each over every n_parts-th row. A thread for each entry, so
// that neighbouring threads read neighbouring values.
template <typename S>
__global__ void __launch_bounds__(THREADS) column_extremes(const S* X, int n_rows, int n_features,
                                                           int n_parts, double* low, double* high) {
  const i64 entry = thread_index(), stride = i64(n_parts) * n_features;
  if (entry >= stride) return;
  double least = infinity(), greatest = -infinity();
  for (i64 at = entry; at < i64(n_rows) * n_features; at += stride) {
    least = lesser(least, widen(X[at]));
    greatest = greater(greatest, widen(X[at]));
  }
  low[entry] = least;
  high[entry] = greatest;
}

// out = (X - shift) * first_factor * second_factor, since one factor might overflow. A thread for
// each value.
template <typename S, typename T>
__global__ void __launch_bounds__(THREADS)
    move_points(const S* X, const double* shift, i64 n_values, int n_features, double first_factor,
                double second_factor, T* out) {
  const i64 at = thread_index();
  if (at >= n_values) return;
  const double scaled = (widen(X[at]) - shift[at % n_features]) * first_factor * second_factor;
  // Both zeros become one, so that equal rows have equal bits.
  const double moved = scaled == 0 ? 0 : scaled;
  if constexpr (sizeof(T) == 4) out[at] = narrow(moved);
  else out[at] = moved;
}

// A warp for each row. Dividing by the largest magnitude first keeps the squares in range.
template <typename S>
__global__ void __launch_bounds__(THREADS)
    unit_rows(const S* X, int n_rows, int n_features, double* units, double* largest) {
  const i64 row = warp_index();
  if (row >= n_rows) return;
  const S* point = X + row * n_features;
  double most = 0, squares = 0;
  for (int feature = lane_index(); feature < n_features; feature += WARP)
    most = greater(most, fabs(widen(point[feature])));
  most = across_lanes(most, Greatest());
  for (int feature = lane_index(); feature < n_features; feature += WARP) {
    const double ratio = widen(point[feature]) / most;
    squares += ratio * ratio;
  }
  const double factor = 1 / sqrt(across_lanes(squares, Sum()));
  for (int feature = lane_index(); feature < n_features; feature += WARP)
    units[row * n_features + feature] = widen(point[feature]) / most * factor;
  if (lane_index() == 0) largest[row] = most;
}
