// One feature's part in a distance, and the float64 distance of two points.
#pragma once
#include "common.cuh"

template <int NORM, typename T>
__device__ __forceinline__ T add_feature(T total, T a, T b) {
  if constexpr (NORM == EXPANDED) return fma(a, b, total);
  else if constexpr (NORM == SQUARES || NORM == ARC) return fma(a - b, a - b, total);
  else if constexpr (NORM == CITYBLOCK) return total + fabs(a - b);
  // Chebyshev's, which is also the first of Minkowski's two passes. In float64, fmax would spend
  // registers on NaN.
  else if constexpr (sizeof(T) == 8) return greater(total, T(fabs(a - b)));
  else return fmax(total, fabs(a - b));
}

// Dividing by the largest difference keeps every power in range. Inlined into a tile, this would
// be 32 copies of pow.
template <typename T>
__device__ __noinline__ T power_of_ratio(T difference, T largest, T p) {
  return difference == 0 ? T(0) : pow(difference / largest, p);
}

// The arc over a chord of the unit sphere. Inlined into a tile, this would be 32 copies of asin.
__device__ __noinline__ double arc_over(double squared_chord) {
  return 2 * asin(lesser(sqrt(squared_chord) / 2, 1.0));
}

template <int NORM, int LANES, typename A, typename B>
__device__ __forceinline__ double fold_features(const A* a, const B* b, int n_features) {
  double total = 0;
  for (int feature = threadIdx.x % LANES; feature < n_features; feature += LANES)
    total = add_feature<NORM>(total, widen(a[feature]), widen(b[feature]));
  if constexpr (NORM == CHEBYSHEV) return across_lanes<LANES>(total, Greatest());
  else return across_lanes<LANES>(total, Sum());
}

// LANES neighbouring lanes share the features. With more than one, the whole warp must call it.
template <int LANES, typename A, typename B>
__device__ __forceinline__ double point_distance(const A* a, const B* b, int n_features, int norm,
                                                 double p) {
  if (norm == SQUARES || norm == ARC) {
    const double squares = fold_features<SQUARES, LANES>(a, b, n_features);
    return norm == ARC ? arc_over(squares) : squares;
  }
  if (norm == CITYBLOCK) return fold_features<CITYBLOCK, LANES>(a, b, n_features);
  const double largest = fold_features<CHEBYSHEV, LANES>(a, b, n_features);
  if (norm == CHEBYSHEV) return largest;
  double total = 0;
  for (int feature = threadIdx.x % LANES; feature < n_features; feature += LANES)
    total += power_of_ratio(fabs(widen(a[feature]) - widen(b[feature])), largest, p);
  return largest * power_of_ratio(across_lanes<LANES>(total, Sum()), 1.0, 1 / p);
}
