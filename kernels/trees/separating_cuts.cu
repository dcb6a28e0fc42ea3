// The scan for cuts that separate centres, which counts mistakes or sums costs.
//
// As a cut moves up a feature, its cost changes by a row's step when it passes that row, and by a
// centre's jump when it passes that centre. mistakes.cu and cut_costs.cu compute those.
// table: (n_nodes, n_slots, n_bins, NARROW), for the features first_feature + slot.
// nodes: (n_nodes, 3), each node's rows, its centres, and the fewest centres that a side may get.
// Ties go to the lowest threshold.
#include "separating_cuts.cuh"

// The ranges are the nodes, mapped as in bin_sums.cuh. steps: (positions, n_slots), from the first
// position of the first node. jumps: (n_slots, k).
__global__ void __launch_bounds__(THREADS)
    sum_steps(const int* ranges, int n_ranges, int span, const int* members, const int* codes,
              int n_rows, int n_features, int first_feature, int n_slots, int group, int n_bins,
              const i64* steps, const i64* jumps, int k, i64* table) {
  const FeatureGroup features(n_slots, group);
  const Stretch own(ranges, n_ranges, span, features.stretch);
  table += i64(own.range) * n_slots * n_bins * NARROW;
  codes += first_feature;
  const int origin = ranges[0];
  sum_by_bin<2>(own, features, members, codes, n_rows, n_features, n_slots, group, n_bins, table,
                [&](int position, int, i64(&sums)[2]) {
                  const i64 step = steps[i64(position - origin) * n_slots + features.slot];
                  sums[RISE] = greater(step, 0LL);
                  sums[FALL] = lesser(step, 0LL);
                });
  if (features.slot >= n_slots) return;
  // A node's centres are its last members.
  for (int at = own.end - 1 - features.first_member; at >= own.begin && members[at] >= n_rows;
       at -= features.members_at_once) {
    const int code = codes[i64(members[at]) * n_features + features.slot];
    i64* sums = table + (i64(features.slot) * n_bins + code) * NARROW;
    const i64 jump = jumps[i64(features.slot) * k + members[at] - n_rows];
    add_to(sums + (jump < 0 ? FALL : RISE), jump);
    add_to(sums + N_CENTERS, 1);
  }
}

// The summed depths of n rows among k leaves, if every cut had these proportions (ExShallow).
// split(n, k, k_left, n_left, n_right) shares out the rows of each cut.
template <typename Count, typename Split>
__device__ __forceinline__ double depth_sum(Count n, int k, double center_share, Split split) {
  Count waiting_n[32];
  int waiting_k[32], size = 0;
  double total = n;
  for (;;) {
    while (k > 1 && n > 0) {
      total += n;
      const int k_left = lesser(greater(int(ceil(k * center_share)), 1), k - 1);
      Count n_left, n_right;
      split(n, k, k_left, n_left, n_right);
      // Going on with the smaller part keeps the stack within log k.
      const bool goes_left = 2 * k_left <= k;
      waiting_n[size] = goes_left ? n_right : n_left;
      waiting_k[size++] = goes_left ? k - k_left : k_left;
      n = goes_left ? n_left : n_right;
      k = goes_left ? k_left : k - k_left;
    }
    if (size-- == 0) return total;
    n = waiting_n[size], k = waiting_k[size];
  }
}

// How the cuts of one node on one feature are scored.
struct IntervalScoring {
  int n, k, least_centers, tested, per_center, needs_rows;
  double condition_cost;

  __device__ __forceinline__ IntervalScoring(const int* nodes, const i64* uncut, const i8* paths,
                                             int node, int feature, int n_features, int divides,
                                             int counts_rows, double depth_factor)
      : n(nodes[3 * node]),
        k(nodes[3 * node + 1]),
        least_centers(nodes[3 * node + 2]),
        tested(depth_factor > 0 ? paths[i64(node) * n_features + feature] : 0),
        per_center(divides),
        needs_rows(counts_rows),
        condition_cost(depth_factor * double(greater(uncut[node], 1LL))) {}

  __device__ __forceinline__ bool allows(int interval) const {
    return lesser(interval, k - interval) >= least_centers;
  }

  __device__ __forceinline__ double unpenalized(i64 cost, int interval) const {
    return per_center ? double(cost) / lesser(interval, k - interval) : double(cost);
  }

  // The authors round the proportions to float32.
  __device__ __forceinline__ double share(int part, int whole) const {
    return float(double(part) / whole);
  }

  __device__ __forceinline__ double score(i64 cost, int interval, int n_left) const {
    if (needs_rows && (n_left < interval || n - n_left < k - interval)) return infinity();
    if (condition_cost == 0) return unpenalized(cost, interval);
    const double row_share = share(n_left, n), center_share = share(interval, k);
    const auto split = [&](int rows, int centers, int on_left, int& left, int& right) {
      left = rows > 1 ? lesser(greater(int(ceil(rows * row_share)), 1), rows - 1)
                      : 2 * on_left > centers;
      right = rows - left;
    };
    const double depths = depth_sum(n_left, interval, center_share, split) - n_left * (tested & 1) +
                          depth_sum(n - n_left, k - interval, center_share, split) -
                          (n - n_left) * (tested >> 1);
    return unpenalized(cost, interval) + __dmul_rn(condition_cost, depths / n);
  }

  // A lower bound on the scores of the cuts that leave from `fewest` to `most` rows on the left.
  // Rounding moves at most one row across each later cut.
  __device__ __forceinline__ double bound(i64 cost, int interval, int fewest, int most) const {
    if (condition_cost == 0 || n == 0) return unpenalized(cost, interval);
    const double low = share(fewest, n), high = share(most, n), center_share = share(interval, k);
    const auto split = [&](double rows, int, int, double& left, double& right) {
      left = greater(rows * low - 1, 0.0);
      right = greater(rows * (1 - high) - 1, 0.0);
    };
    const double on_left = fewest, on_right = n - most;
    const double depths =
        depth_sum(on_left, interval, center_share, split) - on_left * (tested & 1) +
        depth_sum(on_right, k - interval, center_share, split) - on_right * (tested >> 1);
    return unpenalized(cost, interval) + condition_cost * greater(depths / n - 1e-9, 0.0);
  }
};

// A warp for each node and feature. uncut: (n_nodes,), the cost before any step or jump. The first
// three columns of the table become each bin's START_COST, START_ROWS and START_INTERVAL.
__global__ void __launch_bounds__(THREADS, 4)
    bound_intervals(const int* nodes, int n_nodes, const i64* uncut, const i8* tested,
                    int n_features, int first_feature, int n_slots, int n_bins, int per_center,
                    int needs_rows, double depth_factor, i64* table, double* lower,
                    double* reached) {
  const i64 task = warp_index();
  if (task >= i64(n_nodes) * n_slots) return;
  const int node = task / n_slots;
  const IntervalScoring scoring(nodes, uncut, tested, node, first_feature + task % n_slots,
                                n_features, per_center, needs_rows, depth_factor);
  i64 cost = uncut[node];
  int n_left = 0, interval = 0;
  for (int first = 0; first < n_bins; first += WARP) {
    const bool inside = first + lane_index() < n_bins;
    const i64 bin = task * n_bins + (inside ? first + lane_index() : 0);
    i64* sums = table + bin * NARROW;
    const i64 rise = inside ? sums[RISE] : 0, fall = inside ? sums[FALL] : 0;
    const int count = inside ? sums[COUNT] : 0, n_centers = inside ? sums[N_CENTERS] : 0;
    cost += running_sum(rise + fall);
    n_left += running_sum(count);
    interval += running_sum(n_centers);
    if (inside) {
      const bool has_cut = (count || n_centers) && scoring.allows(interval);
      const double last = has_cut ? scoring.score(cost, interval, n_left) : infinity();
      reached[bin] = last;
      // No cut in a bin is cheaper than one that takes all its falls and none of its rises.
      lower[bin] = has_cut && !n_centers
                       ? scoring.bound(cost - rise, interval, n_left - count, n_left)
                       : last;
      sums[START_COST] = cost - rise - fall, sums[START_ROWS] = n_left - count;
      sums[START_INTERVAL] = interval;
    }
    cost = __shfl_sync(ALL_LANES, cost, WARP - 1);
    n_left = __shfl_sync(ALL_LANES, n_left, WARP - 1);
    interval = __shfl_sync(ALL_LANES, interval, WARP - 1);
  }
}

// The ranges are the bins of a sorted window, and `places` are those bins' flat indices in the
// table. A warp takes one stretch. steps: as in sum_steps. This lists the window's own.
__global__ void __launch_bounds__(THREADS)
    window_steps(const int* ranges, int n_ranges, int span, const i64* places, const int* positions,
                 int origin, int n_slots, int n_bins, const i64* steps, i64* out) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  const int slot = places[own.range] / n_bins % n_slots;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP)
    out[at] = steps[i64(positions[at] - origin) * n_slots + slot];
}

// The exact scan, mapped as window_steps is. passed: the inclusive prefix sums of the window's
// steps, which are unsigned so that they may wrap.
__global__ void __launch_bounds__(THREADS, 4)
    scan_intervals(const int* ranges, int n_ranges, int span, const i64* places,
                   const double* values, const u64* passed, const int* nodes, const i64* uncut,
                   const i8* tested, int n_features, int first_feature, int n_slots, int n_bins,
                   int per_center, int needs_rows, double depth_factor, const i64* table,
                   double* best) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  if (!own.exists) return;
  const i64 task = places[own.range] / n_bins;
  const IntervalScoring scoring(nodes, uncut, tested, task / n_slots,
                                first_feature + task % n_slots, n_features, per_center, needs_rows,
                                depth_factor);
  const i64* start = table + places[own.range] * NARROW;
  const u64 earlier = own.range_begin ? passed[own.range_begin - 1] : 0;
  double least = infinity();
  int position = own.begin;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP) {
    const i64 cost = start[START_COST] + i64(passed[at] - earlier);
    const int interval = start[START_INTERVAL];
    if (scoring.unpenalized(cost, interval) >= least || !is_last_of_value(own, values, at))
      continue;
    const double score =
        scoring.score(cost, interval, start[START_ROWS] + at + 1 - own.range_begin);
    if (score < least) least = score, position = at;
  }
  store_best(own, least, position, values, best);
}
