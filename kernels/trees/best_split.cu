// The scan for the best cut of one node, from the sums of every channel on each side.
//
// values: (n_rows, n_channels). A row's weights are at row * weight_step. table: (n_slots, n_bins,
// width), for the features first_feature + slot. A bin has its sum in each channel, then its weight
// and its floor, and in the last column its number of rows. A row's floor is a lower bound on what
// it adds to the score, whichever side it goes to. Ties go to the lowest threshold.
#include "bin_sums.cuh"

constexpr i64 NO_SUM = 1LL << 62;

// Under SQUARED_SUMS, floors are divided by this so that they fit in 64 bits.
__device__ __forceinline__ double floor_unit(i64 weight) { return double(NO_SUM) / weight; }

// The score of a cut, built up a channel at a time. Equal sums must give equal scores in every
// kernel, so all of them use this.
template <int CRITERION>
struct CutScore {
  i64 least_left = NO_SUM, least_right = NO_SUM, uncut = NO_SUM;
  double of_left = 0, of_right = 0;

  __device__ __forceinline__ void add(i64 left, i64 right, i64 total) {
    if constexpr (CRITERION == SQUARED_SUMS) {
      of_left = fma(double(left), double(left), of_left);
      of_right = fma(double(right), double(right), of_right);
    } else {
      least_left = lesser(least_left, left);
      least_right = lesser(least_right, right);
      uncut = lesser(uncut, total);
    }
  }

  // For a bound on a bin, its rows are on neither side, and `floor` is the sum of their floors.
  __device__ __forceinline__ double score(i64 left_weight, i64 right_weight, i64 floor = 0,
                                          i64 node_weight = 1) const {
    if constexpr (CRITERION == LEFT_SUM) return double(least_left + floor);
    if constexpr (CRITERION == BEST_CHANNEL)
      return double(least_left + least_right + floor - uncut);
    const double sides =
        -(of_left / greater(left_weight, 1LL) + of_right / greater(right_weight, 1LL));
    return floor ? (sides + floor * floor_unit(node_weight)) * (1 + 1e-9) : sides;
  }
};

// The table of a single channel, mapped as in bin_sums.cuh. Its criterion is LEFT_SUM.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    sum_one_channel(const int* ranges, int n_ranges, int span, const int* members, const int* codes,
                    int n_rows, int n_features, int first_feature, int n_slots, int group,
                    int n_bins, const T* values, const double* weights,
                    const i64* fixed_point_weights, int weight_step, const double* scales,
                    const double* ceilings, const double* origin, i64* table) {
  const FeatureGroup features(n_slots, group);
  const Stretch own(ranges, n_ranges, span, features.stretch);
  const double scale = scales[0], ceiling = ceilings[0], center = origin[0];
  sum_by_bin<3>(own, features, members, codes + first_feature, n_rows, n_features, n_slots, group,
                n_bins, table, [&](int, int row, i64 (&sums)[3]) {
                  const double factor = weights[row * weight_step] * scale;
                  sums[0] = fixed_point((widen(values[row]) - center) * factor, ceiling);
                  sums[1] = fixed_point_weights[row * weight_step];
                  sums[2] = lesser(sums[0], 0LL);
                });
}

// The table of many channels, which shared memory could not hold. A warp takes one stretch of the
// rows and its lanes take columns, so each atomic operation covers whole sectors.
template <typename T, int CRITERION>
__global__ void __launch_bounds__(THREADS)
    sum_channels(const int* ranges, int n_ranges, int span, const int* members, const int* codes,
                 int n_features, int first_feature, int n_slots, int n_bins, const T* values,
                 const double* weights, const i64* fixed_point_weights, int weight_step,
                 const double* scales, const double* ceilings, const double* origin, int n_channels,
                 const i64* node_weight, int width, i64* table) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  const double scale = scales[0], ceiling = ceilings[0];
  for (int at = own.begin; at < own.end; ++at) {
    const i64 row = members[at], weight = fixed_point_weights[row * weight_step];
    const int* own_codes = codes + row * n_features + first_feature;
    const double factor = weights[row * weight_step] * scale;
    i64 least = NO_SUM;
    double squares = 0;
    for (int first = 0; first < width; first += WARP) {
      const int column = first + lane_index();
      i64 term = 0;
      if (column < n_channels) {
        term = fixed_point((widen(values[row * n_channels + column]) - origin[column]) * factor,
                           ceiling);
        least = lesser(least, term);
        squares += double(term) * double(term);
      }
      if (first <= n_channels + 1 && n_channels + 1 < first + WARP) {
        i64 floor;
        if constexpr (CRITERION == SQUARED_SUMS)
          floor = -1 - i64(across_lanes(squares, Sum()) / (weight * floor_unit(*node_weight)));
        else floor = across_lanes(least, Least());
        if (column == n_channels + 1) term = floor;
      }
      if (column == n_channels) term = weight;
      if (column == width - 1) term = 1;
      if (!term) continue;
#pragma unroll 8
      for (int slot = 0; slot < n_slots; ++slot)
        add_to(table + (i64(slot) * n_bins + own_codes[slot]) * width + column, term);
    }
  }
}

// Makes all but the counts cumulative along the bins. A thread for each slot and column.
__global__ void __launch_bounds__(THREADS)
    accumulate_bins(int n_slots, int n_bins, int width, i64* table) {
  constexpr int AHEAD = 8;  // no table has fewer bins
  const i64 slot = thread_index() / width, column = thread_index() % width;
  if (slot >= n_slots || column == width - 1) return;
  i64* sums = table + slot * n_bins * width + column;
  i64 total = 0;
  for (i64 first = 0; first < n_bins; first += AHEAD) {
    i64 own[AHEAD];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) own[i] = sums[(first + i) * width];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) sums[(first + i) * width] = total += own[i];
  }
}

// A thread for each slot and bin of the cumulative table.
template <int CRITERION>
__global__ void __launch_bounds__(THREADS)
    bound_channels(const i64* table, int n_slots, int n_bins, int width, int n_channels,
                   i64 min_left_weight, i64 min_right_weight, double* lower, double* reached) {
  const i64 bin = thread_index();
  if (bin >= i64(n_slots) * n_bins) return;
  const i64 *through = table + bin * width, *totals = through + (n_bins - 1 - bin % n_bins) * width;
  const auto before = [&](int column) { return bin % n_bins ? through[column - width] : 0; };
  const i64 node_weight = totals[n_channels], most_left = node_weight - min_right_weight;
  const i64 weight_before = before(n_channels), weight = through[n_channels];
  lower[bin] = reached[bin] = infinity();
  if (weight < greater(min_left_weight, weight_before + 1) || weight_before >= most_left) return;
  CutScore<CRITERION> inside, last;
  for (int channel = 0; channel < n_channels; ++channel) {
    const i64 right = totals[channel] - through[channel];
    inside.add(before(channel), right, totals[channel]);
    last.add(through[channel], right, totals[channel]);
  }
  const i64 floor = through[n_channels + 1] - before(n_channels + 1);
  lower[bin] = inside.score(weight_before, node_weight - weight, floor, node_weight);
  if (weight <= most_left) reached[bin] = last.score(weight, node_weight - weight);
}

// In the three kernels of the exact scan, the ranges are the bins of a sorted window, and `places`
// are those bins' flat indices in the table. sums: (n_stretches, n_channels + 1), with the weights
// last. Here a warp sums one stretch. Lanes take channels, so that each row is read in one piece.
template <typename T>
__global__ void __launch_bounds__(THREADS, 4)
    sum_stretches(const int* ranges, int n_ranges, int span, const int* rows, const T* values,
                  const double* weights, const i64* fixed_point_weights, int weight_step,
                  const double* scales, const double* ceilings, const double* origin,
                  int n_channels, i64* sums) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  if (!own.exists) return;
  const double scale = scales[0], ceiling = ceilings[0];
  i64* own_sums = sums + own.index * (n_channels + 1);
  for (int channel = lane_index(); channel < n_channels; channel += WARP) {
    const double center = origin[channel];
    i64 total = 0;
#pragma unroll 8
    for (int at = own.begin; at < own.end; ++at) {
      const i64 row = rows[at];
      const double value = widen(values[row * n_channels + channel]) - center;
      total += fixed_point(value * (weights[row * weight_step] * scale), ceiling);
    }
    own_sums[channel] = total;
  }
  i64 weight = 0;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP)
    weight += fixed_point_weights[rows[at] * weight_step];
  weight = across_lanes(weight, Sum());
  if (lane_index() == 0) own_sums[n_channels] = weight;
}

// Replaces each stretch's sums by those of all the rows before it. A warp for each bin and column.
__global__ void __launch_bounds__(THREADS)
    sums_before_stretches(const int* ranges, int n_ranges, const i64* places, const i64* table,
                          int n_bins, int width, int n_channels, i64* sums) {
  const i64 range = warp_index() / (n_channels + 1), column = warp_index() % (n_channels + 1);
  if (range >= n_ranges) return;
  const int* first_stretch = ranges + 2 * (n_ranges + 1) + range;
  i64 total = places[range] % n_bins ? table[(places[range] - 1) * width + column] : 0;
  for (i64 first = first_stretch[0]; first < first_stretch[1]; first += WARP) {
    const bool inside = first + lane_index() < first_stretch[1];
    i64* place = sums + (first + lane_index()) * (n_channels + 1) + column;
    const i64 own = inside ? *place : 0;
    total += running_sum(own);
    if (inside) *place = total - own;
    total = __shfl_sync(ALL_LANES, total, WARP - 1);
  }
}

// Returns the running sum up to and including this lane's term. Lane 0 alone reads and advances the
// sum of earlier rows.
__device__ __forceinline__ i64 carried_sum(i64 term, i64* earlier) {
  const i64 through = running_sum(lane_index() == 0 ? term + *earlier : term);
  const i64 last = __shfl_sync(ALL_LANES, through, WARP - 1);
  if (lane_index() == 0) *earlier = last;
  return through;
}

// A warp scores every cut of one stretch. Lanes take rows, so that each folds the channels of its
// own cut in registers. It uses up `before`.
template <typename T, int CRITERION>
__global__ void __launch_bounds__(THREADS, 4)
    scan_channels(const int* ranges, int n_ranges, int span, const int* rows, const T* values,
                  const double* weights, const i64* fixed_point_weights, int weight_step,
                  const double* scales, const double* ceilings, const double* origin,
                  int n_channels, const double* sorted_values, i64* before, const i64* totals,
                  i64 min_left_weight, i64 min_right_weight, double* best) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  if (!own.exists) return;
  const double scale = scales[0], ceiling = ceilings[0];
  i64* earlier = before + own.index * (n_channels + 1);
  double least = infinity();
  int position = own.begin;
  for (int first = own.begin; first < own.end; first += WARP) {
    const int at = first + lane_index();
    const bool inside = at < own.end;
    const i64 row = rows[inside ? at : first];
    const double factor = weights[row * weight_step] * scale;
    CutScore<CRITERION> cut;
    for (int channel = 0; channel < n_channels; ++channel) {
      const double value = widen(values[row * n_channels + channel]) - origin[channel];
      const i64 left =
          carried_sum(inside ? fixed_point(value * factor, ceiling) : 0, earlier + channel);
      cut.add(left, totals[channel] - left, totals[channel]);
    }
    const i64 weight =
        carried_sum(inside ? fixed_point_weights[row * weight_step] : 0, earlier + n_channels);
    const i64 right_weight = totals[n_channels] - weight;
    const double score = cut.score(weight, right_weight);
    const bool fits = inside && weight >= min_left_weight && right_weight >= min_right_weight;
    if (fits && score < least && is_last_of_value(own, sorted_values, at))
      least = score, position = at;
  }
  store_best(own, least, position, sorted_values, best);
}
