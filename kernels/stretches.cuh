// How the cut scans share out sorted columns: a warp for each feature and stretch of positions.
//
// Stretches do not cross segments. `starts` is (n_stretches + 1,), and segment s has the stretches
// first_stretch[s]..first_stretch[s + 1] - 1.
#pragma once
#include "common.cuh"

struct Stretch {
  i64 task;  // feature * n_stretches + index
  int feature, index, begin, end;
  i64 column;  // where the feature starts in `items` and `ranks`

  __device__ __forceinline__ Stretch(const int* starts, int n_stretches)
      : task(warp_index()),
        feature(task / n_stretches),
        index(task % n_stretches),
        begin(starts[index]),
        end(starts[index + 1]),
        column(i64(feature) * starts[n_stretches]) {}

  __device__ __forceinline__ int segment(const int* first_stretch, int n_segments) const {
    return count_at_most(first_stretch, n_segments, index) - 1;
  }
};

// The centres of the node that a stretch belongs to.
struct NodeCenters {
  int segment, count;
  i64 first;

  __device__ __forceinline__ NodeCenters(const Stretch& own, const int* first_stretch,
                                         int n_segments, const int* first_center)
      : segment(own.segment(first_stretch, n_segments)),
        count(first_center[segment + 1] - first_center[segment]),
        first(i64(own.feature) * first_center[n_segments] + first_center[segment]) {}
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

// Stores the lowest of the lanes' scores, with its lowest position. The whole warp must call it.
__device__ __forceinline__ void store_best(const Stretch& own, double score, int position,
                                           double* scores, int* positions) {
  least_across_lanes(score, position);
  if (lane_index() != 0) return;
  scores[own.task] = score;
  positions[own.task] = position;
}
