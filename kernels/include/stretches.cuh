// How the tree kernels share out their work: ranges of positions, cut into stretches.
//
// ranges: (3, n_ranges + 1), from cuda/trees/stretches.py. Its rows are each range's first
// position, its end, and its first stretch. A stretch has at most `span` positions, all of one
// range.
#pragma once
#include "common.cuh"

struct Stretch {
  i64 index;
  bool exists;
  int range, begin, end, range_begin, range_end;

  __device__ __forceinline__ Stretch(const int* ranges, int n_ranges, int span, i64 wanted) {
    const int* first_stretch = ranges + 2 * (n_ranges + 1);
    index = wanted;
    exists = index < first_stretch[n_ranges];
    range = count_at_most(first_stretch, n_ranges, int(index)) - 1;
    range_begin = ranges[range];
    range_end = ranges[n_ranges + 1 + range];
    begin = exists ? range_begin + int(index - first_stretch[range]) * span : range_end;
    end = lesser(begin + span, range_end);
  }
};

// The members of the columns are the rows of X, and then the centres.
template <typename T>
__device__ __forceinline__ double member_value(const T* X, const double* centers, int n_rows,
                                               int n_features, i64 member, int feature) {
  if (member < n_rows) return widen(X[member * n_features + feature]);
  return centers[(member - n_rows) * n_features + feature];
}

// Clips a scaled value and truncates it to an integer, as layout.Terms describes.
__device__ __forceinline__ i64 fixed_point(double value, double ceiling) {
  return i64(value < ceiling ? value : ceiling);
}

// Whether a cut fits after this position of a sorted window.
__device__ __forceinline__ bool is_last_of_value(const Stretch& own, const double* values, int at) {
  return at + 1 == own.range_end || ordered_key(values[at]) != ordered_key(values[at + 1]);
}

// Stores the threshold and the score of the lanes' best cut in best, (n_stretches, 2). Ties go to
// the lowest position. The whole warp must call it.
__device__ __forceinline__ void store_best(const Stretch& own, double score, int position,
                                           const double* values, double* best) {
  least_across_lanes(score, position);
  if (lane_index() != 0) return;
  best[2 * own.index] = values[position];
  best[2 * own.index + 1] = score;
}
