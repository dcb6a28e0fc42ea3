// Each node's least radius: over its cuts, the largest cost of a row at the cheapest centre on its
// side. places, centers and the gaps are as in cut_costs.cu.
//
// on_left, on_right: (n_features, length), a row's cost on either side of a cut in its own gap.
// outside: by gap, the largest cost of the other gaps' rows. Costs are not negative, so they order
// as their bits do, which the atomics use.
#include "stretches.cuh"

// Fills on_left, on_right and outside. Each warp takes one stretch, as in stretches.cuh.
__global__ void __launch_bounds__(THREADS, 4)
    side_costs(const int* starts, int n_stretches, int n_features, const int* first_stretch,
               int n_segments, const int* first_center, const int* places, const int* items,
               const int* centers, const double* costs, int n_rows, int k, double* on_left,
               double* on_right, double* outside) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  const NodeCenters node(own, first_stretch, n_segments, first_center);
  for (int at = own.begin + lane_index(); at < own.end; at += WARP) {
    const int item = items[own.column + at];
    const int own_gap = count_at_most(places + node.first, node.count, at);
    for (int backwards = 0; backwards < 2; ++backwards) {
      double least = infinity(), in_own_gap = 0;
      for (int passed = 1; passed < node.count && item < n_rows; ++passed) {
        const int gap = backwards ? node.count - passed : passed;
        least = lesser(least, costs[i64(item) * k + centers[node.first + gap - !backwards]]);
        double* largest = outside + node.first + gap;
        if (gap == own_gap) in_own_gap = least;
        // A stale read only costs an atomic.
        else if ((gap < own_gap) == backwards && least > *largest)
          atomicMax(reinterpret_cast<i64*>(largest), __double_as_longlong(least));
      }
      (backwards ? on_right : on_left)[own.column + at] = in_own_gap;
    }
  }
}

// Returns the largest of `earlier` and the values of this lane and those below it. `earlier` is
// then raised to the largest of the whole warp.
__device__ __forceinline__ double carried_max(double value, double& earlier) {
  value = greater(value, earlier);
#pragma unroll
  for (int step = 1; step < WARP; step *= 2)
    value = greater(value, __shfl_up_sync(ALL_LANES, value, step));
  earlier = __shfl_sync(ALL_LANES, value, WARP - 1);
  return value;
}

// A warp for each feature and gap: forwards over the left costs, then back over the right ones.
__global__ void __launch_bounds__(THREADS, 4)
    scan_radii(const int* offsets, int n_features, int n_segments, const int* first_center,
               const int* places, const int* ranks, const int* least_centers, double* on_left,
               const double* on_right, const double* outside, double* radii) {
  const i64 task = warp_index();
  const int n_centers = first_center[n_segments];
  if (task >= i64(n_features) * n_centers) return;
  const int segment = count_at_most(first_center, n_segments, int(task % n_centers)) - 1;
  const int gap = task % n_centers - first_center[segment];
  const int k = first_center[segment + 1] - first_center[segment];
  if (lesser(gap, k - gap) < least_centers[segment]) return;
  const i64 column = task / n_centers * offsets[n_segments];
  const int begin = places[task - 1], end = places[task];
  const int n = offsets[segment + 1] - offsets[segment] - k;

  double earlier = outside[task], best = infinity();
  for (int first = begin; first < end; first += WARP) {
    const int at = first + lane_index();
    const double largest = carried_max(at < end ? on_left[column + at] : 0, earlier);
    if (at < end) on_left[column + at] = largest;
  }
  __syncwarp();
  earlier = 0;
  for (int last = end - 1; last >= begin; last -= WARP) {
    const int at = last - lane_index(), n_left = at + 1 - offsets[segment] - gap;
    const double right = carried_max(at >= begin ? on_right[column + at + 1] : 0, earlier);
    if (at < begin || n_left < gap || n - n_left < k - gap) continue;
    if (ranks[column + at] != ranks[column + at + 1])
      best = lesser(best, greater(on_left[column + at], right));
  }
  best = across_lanes(best, Least());
  if (lane_index() == 0)
    atomicMin(reinterpret_cast<i64*>(radii + segment), __double_as_longlong(best));
}
