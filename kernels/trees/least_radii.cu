// Each node's least radius: over its cuts, the largest cost of a row at the cheapest centre on its
// side. A largest cost has no sums by bin to bound it, so whole columns are sorted.
//
// items, keys: (n_features, length), each node's members in order, and their values' ordered_key.
// places, centers, outside: (n_features, first_center[n_nodes]), for each node's centres in that
// order. Interval g lies after a node's first g centres, and outside[g] is the largest cost of the
// other intervals' rows. on_left, on_right: as items, a row's cost on either side of a cut in its
// own interval. Costs are not negative, so they order as their bits do, which the atomics use.
#include "stretches.cuh"

// Fills the unsorted keys, and `segments` with the number of each entry's feature and node. The
// ranges are the nodes. A warp takes one stretch of one feature (blockIdx.y).
template <typename T>
__global__ void __launch_bounds__(THREADS)
    member_keys(const int* ranges, int n_ranges, int span, const int* members, int length,
                const T* X, const double* centers, int n_rows, int n_features, int first_feature,
                u64* keys, int* segments) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  const i64 column = i64(blockIdx.y) * length;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP) {
    keys[column + at] = ordered_key(
        member_value(X, centers, n_rows, n_features, members[at], first_feature + blockIdx.y));
    segments[column + at] = blockIdx.y * n_ranges + own.range;
  }
}

// Fills on_left, on_right and outside. It is mapped as member_keys is.
__global__ void __launch_bounds__(THREADS, 4)
    side_costs(const int* ranges, int n_ranges, int span, int length, const int* first_center,
               const int* places, const int* items, const int* centers, const double* costs,
               int n_rows, int k, double* on_left, double* on_right, double* outside) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  const i64 column = i64(blockIdx.y) * length;
  const i64 first = i64(blockIdx.y) * first_center[n_ranges] + first_center[own.range];
  const int count = first_center[own.range + 1] - first_center[own.range];
  for (int at = own.begin + lane_index(); at < own.end; at += WARP) {
    const int item = items[column + at];
    const int own_interval = count_at_most(places + first, count, at);
    for (int backwards = 0; backwards < 2; ++backwards) {
      double least = infinity(), in_own_interval = 0;
      for (int passed = 1; passed < count && item < n_rows; ++passed) {
        const int interval = backwards ? count - passed : passed;
        least = lesser(least, costs[i64(item) * k + centers[first + interval - !backwards]]);
        double* largest = outside + first + interval;
        if (interval == own_interval) in_own_interval = least;
        // A stale read only costs an atomic.
        else if ((interval < own_interval) == backwards && least > *largest)
          atomicMax(reinterpret_cast<i64*>(largest), __double_as_longlong(least));
      }
      (backwards ? on_right : on_left)[column + at] = in_own_interval;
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

// A warp for each feature and interval: forwards over the left costs, then back over the right
// ones.
__global__ void __launch_bounds__(THREADS, 4)
    scan_radii(const int* offsets, int n_features, int n_nodes, const int* first_center,
               const int* places, const u64* keys, const int* least_centers, double* on_left,
               const double* on_right, const double* outside, double* radii) {
  const i64 task = warp_index();
  const int n_centers = first_center[n_nodes];
  if (task >= i64(n_features) * n_centers) return;
  const int node = count_at_most(first_center, n_nodes, int(task % n_centers)) - 1;
  const int interval = task % n_centers - first_center[node];
  const int k = first_center[node + 1] - first_center[node];
  if (lesser(interval, k - interval) < least_centers[node]) return;
  const i64 column = task / n_centers * offsets[n_nodes];
  const int begin = places[task - 1], end = places[task];
  const int n = offsets[node + 1] - offsets[node] - k;

  double earlier = outside[task], best = infinity();
  for (int first = begin; first < end; first += WARP) {
    const int at = first + lane_index();
    const double largest = carried_max(at < end ? on_left[column + at] : 0, earlier);
    if (at < end) on_left[column + at] = largest;
  }
  __syncwarp();
  earlier = 0;
  for (int last = end - 1; last >= begin; last -= WARP) {
    const int at = last - lane_index(), n_left = at + 1 - offsets[node] - interval;
    const double right = carried_max(at >= begin ? on_right[column + at + 1] : 0, earlier);
    if (at < begin || n_left < interval || n - n_left < k - interval) continue;
    if (keys[column + at] != keys[column + at + 1])
      best = lesser(best, greater(on_left[column + at], right));
  }
  best = across_lanes(best, Least());
  if (lane_index() == 0)
    atomicMin(reinterpret_cast<i64*>(radii + node), __double_as_longlong(best));
}
