// Each segment's best cut, from the best of each feature and stretch (stretches.cuh).
//
// scores, positions: (n_features, n_stretches), infinite where there is no cut. best: (3,
// n_segments), the feature or -1, the threshold and the score. items: (n_features, length).
// A warp for each segment. Ties go to the lowest feature, then the lowest position.
#include "stretches.cuh"

template <typename T>
__global__ void __launch_bounds__(THREADS)
    best_cuts(const double* scores, const int* positions, const int* first_stretch, int n_segments,
              const int* items, int length, const T* X, const double* centers, int n_rows,
              int n_features, double* best) {
  const i64 segment = warp_index();
  if (segment >= n_segments) return;
  const int n_stretches = first_stretch[n_segments];
  const int first = first_stretch[segment], count = first_stretch[segment + 1] - first;
  double least = infinity();
  i64 task = -1;
  for (i64 at = lane_index(); at < i64(n_features) * count; at += WARP) {
    const i64 candidate = at / count * n_stretches + first + at % count;
    if (scores[candidate] < least) {
      least = scores[candidate];
      task = candidate;
    }
  }
  least_across_lanes(least, task);
  if (lane_index() != 0) return;
  int feature = -1;
  double threshold = 0;
  if (task >= 0) {
    feature = task / n_stretches;
    const int member = items[i64(feature) * length + positions[task]];
    threshold = member_value(X, centers, n_rows, n_features, member, feature);
  }
  best[segment] = feature;
  best[n_segments + segment] = threshold;
  best[2 * i64(n_segments) + segment] = least;
}
