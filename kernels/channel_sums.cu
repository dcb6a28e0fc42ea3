// The best cut of one node in each stretch of each feature, from running sums of every channel.
//
// values: (n_rows, n_channels). sums, before: (n_features, n_stretches, n_channels + 1), with the
// weights as the last channel. Mapped as in stretches.cuh. Ties go to the lowest position.
#include "stretches.cuh"

// Lanes take channels, so that each row is read in one piece.
template <typename T>
__global__ void __launch_bounds__(THREADS, 4)
    sum_channels(const int* items, const int* starts, int n_stretches, int n_features,
                 const T* values, const double* weights, const double* scales,
                 const double* ceilings, const double* origin, const i64* fixed_point_weights,
                 int n_channels, i64* sums) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  const double scale = scales[0], ceiling = ceilings[0];
  i64* own_sums = sums + own.task * (n_channels + 1);
  for (int channel = lane_index(); channel < n_channels; channel += WARP) {
    const double center = origin[channel];
    i64 total = 0;
#pragma unroll 4
    for (int at = own.begin; at < own.end; ++at) {
      const i64 row = items[own.column + at];
      const double value = widen(values[row * n_channels + channel]) - center;
      total += fixed_point(value * (weights[row] * scale), ceiling);
    }
    own_sums[channel] = total;
  }
  i64 weight = 0;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP)
    weight += fixed_point_weights[items[own.column + at]];
  weight = across_lanes(weight, Sum());
  if (lane_index() == 0) own_sums[n_channels] = weight;
}

// Returns the running sum up to and including this lane's term. Lane 0 alone reads and advances the
// sum of earlier rows.
__device__ __forceinline__ i64 carried_sum(i64 term, i64* earlier) {
  const i64 through = running_sum(lane_index() == 0 ? term + *earlier : term);
  const i64 last = __shfl_sync(ALL_LANES, through, WARP - 1);
  if (lane_index() == 0) *earlier = last;
  return through;
}

// Lanes take rows, so that each folds the channels of its own cut in registers. Uses up `before`.
template <typename T, int CRITERION>
__global__ void __launch_bounds__(THREADS, 4)
    scan_channels(const int* items, const int* starts, int n_stretches, int n_features,
                  const T* values, const double* weights, const double* scales,
                  const double* ceilings, const double* origin, const i64* fixed_point_weights,
                  int n_channels, const int* ranks, i64* before, const i64* totals,
                  i64 min_left_weight, i64 min_right_weight, double* scores, int* positions) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  const double scale = scales[0], ceiling = ceilings[0];
  i64* earlier = before + own.task * (n_channels + 1);
  double best = infinity();
  int position = -1;
  for (int first = own.begin; first < own.end; first += WARP) {
    const int at = first + lane_index();
    const bool inside = at < own.end;
    const i64 row = items[own.column + (inside ? at : first)];
    const double factor = weights[row] * scale;
    i64 least_left = 1LL << 62, least_right = 1LL << 62, uncut = 1LL << 62;
    double of_left = 0, of_right = 0;
    for (int channel = 0; channel < n_channels; ++channel) {
      const double value = widen(values[row * n_channels + channel]) - origin[channel];
      const i64 left =
          carried_sum(inside ? fixed_point(value * factor, ceiling) : 0, earlier + channel);
      const i64 right = totals[channel] - left;
      if constexpr (CRITERION == SQUARED_SUMS) {
        of_left = fma(double(left), double(left), of_left);
        of_right = fma(double(right), double(right), of_right);
      } else {
        least_left = lesser(least_left, left);
        least_right = lesser(least_right, right);
        uncut = lesser(uncut, totals[channel]);
      }
    }
    const i64 weight = carried_sum(inside ? fixed_point_weights[row] : 0, earlier + n_channels);
    const i64 right_weight = totals[n_channels] - weight;
    double score = double(CRITERION == LEFT_SUM ? least_left : least_left + least_right - uncut);
    if constexpr (CRITERION == SQUARED_SUMS) score = -(of_left / weight + of_right / right_weight);
    // A row with weight on its right is not the last, so the next position can be read.
    const bool fits = inside && weight >= min_left_weight && right_weight >= min_right_weight;
    if (fits && score < best && ranks[own.column + at] != ranks[own.column + at + 1])
      best = score, position = at;
  }
  store_best(own, best, position, scores, positions);
}
