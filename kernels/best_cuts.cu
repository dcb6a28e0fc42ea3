// Each segment's best cut, from the best of each feature and stretch (stretches.cuh).
//
// scores, positions: (n_features, n_stretches), infinite where there is no cut. best: (2,
// n_segments), the feature and the position, or -1; best_scores: (n_segments,).
// A warp for each segment. Ties go to the lowest feature, then the lowest position.
#include "common.cuh"

__global__ void __launch_bounds__(THREADS)
    best_cuts(const double* scores, const int* positions, const int* first_stretch, int n_segments,
              int n_features, int* best, double* best_scores) {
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
  best_scores[segment] = least;
  best[segment] = task < 0 ? -1 : int(task / n_stretches);
  best[n_segments + segment] = task < 0 ? -1 : positions[task];
}
