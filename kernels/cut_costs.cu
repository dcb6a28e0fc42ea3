// The cheapest cut in each stretch of each feature, where a row pays for the cheapest centre on its
// side. For all the nodes of a level, mapped as in stretches.cuh. Ties go to the lowest position.
//
// places, centers, opening: (n_features, first_center[n_segments]), each node's centres in their
// order along the feature. Gap g lies after a node's first g centres. opening[g] is the cost of the
// cut that opens that gap, and opening[0] that of no cut. steps: (n_features, length), what the
// cost changes by as a cut passes each position. The sums are unsigned so that they may wrap.
#include "stretches.cuh"

constexpr int LANE_ROWS = 4;  // rows that share each reduction and atomic

__global__ void __launch_bounds__(THREADS, 4)
    gap_costs(const int* starts, int n_stretches, int n_features, const int* first_stretch,
              int n_segments, const int* first_center, const int* places, const int* items,
              const int* centers, const double* values, const double* weights,
              const double* scales, const double* ceilings, int n_rows, int k, u64* opening,
              u64* steps) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  const NodeCenters node(own, first_stretch, n_segments, first_center);
  const double scale = scales[node.segment], ceiling = ceilings[node.segment];
  for (int first = own.begin; first < own.end; first += LANE_ROWS * WARP) {
    const double* costs[LANE_ROWS];
    double factor[LANE_ROWS];
    int own_gap[LANE_ROWS];
    i64 least[LANE_ROWS], step[LANE_ROWS];
#pragma unroll
    for (int i = 0; i < LANE_ROWS; ++i) {
      const int at = first + i * WARP + lane_index();
      const int item = at < own.end ? items[own.column + at] : n_rows;
      // Centres and spare lanes start from a least term of 0, and so add nothing.
      costs[i] = values + i64(item < n_rows ? item : 0) * k;
      factor[i] = item < n_rows ? weights[item] * scale : -1;
      own_gap[i] = count_at_most(places + node.first, node.count, at);
      step[i] = 0;
    }
    // Forwards for the cost on the left of each gap, then backwards for that on its right.
    for (int backwards = 0; backwards < 2; ++backwards) {
#pragma unroll
      for (int i = 0; i < LANE_ROWS; ++i) least[i] = factor[i] < 0 ? 0 : 1LL << 62;
      for (int passed = 1; passed < node.count + backwards; ++passed) {
        const int gap = backwards ? node.count - passed : passed;
        const int center = centers[node.first + gap - !backwards];
        i64 total = 0;
#pragma unroll
        for (int i = 0; i < LANE_ROWS; ++i) {
          if (least[i])
            least[i] = lesser(least[i], fixed_point(costs[i][center] * factor[i], ceiling));
          if ((gap <= own_gap[i]) == backwards) total += least[i];
          if (gap == own_gap[i]) step[i] += backwards ? -least[i] : least[i];
        }
        if (!__ballot_sync(ALL_LANES, total != 0)) continue;
        total = across_lanes(total, Sum());
        if (lane_index() == 0) atomicAdd(opening + node.first + gap, u64(total));
      }
    }
#pragma unroll
    for (int i = 0; i < LANE_ROWS; ++i) {
      const int at = first + i * WARP + lane_index();
      if (at < own.end) steps[own.column + at] = step[i];
    }
  }
}

// The summed depths of n rows among k leaves, if every cut had these proportions (ExShallow).
__device__ __forceinline__ i64 depth_sum(int n, int k, double row_share, double center_share) {
  int waiting_n[32], waiting_k[32], size = 0;
  i64 total = n;
  for (;;) {
    while (k > 1 && n > 0) {
      total += n;
      int k_left = lesser(greater(int(ceil(k * center_share)), 1), k - 1);
      int n_left = n > 1 ? lesser(greater(int(ceil(n * row_share)), 1), n - 1) : 2 * k_left > k;
      // Going on with the smaller part keeps the stack within log k.
      if (2 * k_left > k) n_left = n - n_left, k_left = k - k_left;
      waiting_n[size] = n - n_left, waiting_k[size++] = k - k_left;
      n = n_left, k = k_left;
    }
    if (size-- == 0) return total;
    n = waiting_n[size], k = waiting_k[size];
  }
}

// passed: the inclusive prefix sums of all the steps. tested: (n_features, n_segments).
__global__ void __launch_bounds__(THREADS, 4)
    score_gaps(const int* starts, int n_stretches, int n_features, const int* first_stretch,
               int n_segments, const int* first_center, const int* places, const int* ranks,
               const u64* opening, const u64* passed, const int* least_centers, double depth_factor,
               const i8* tested, double* scores, int* positions) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  const NodeCenters node(own, first_stretch, n_segments, first_center);
  const int begin = starts[first_stretch[node.segment]], k = node.count;
  const int n = starts[first_stretch[node.segment + 1]] - begin - k;
  const int sides = tested[i64(own.feature) * n_segments + node.segment];
  const double per_step = depth_factor * double(greater(opening[node.first], 1ULL));
  double best = infinity();
  int position = -1;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP) {
    const int gap = count_at_most(places + node.first, k, at), n_left = at + 1 - begin - gap;
    if (lesser(gap, k - gap) < least_centers[node.segment]) continue;
    if (n_left < gap || n - n_left < k - gap) continue;
    if (ranks[own.column + at] == ranks[own.column + at + 1]) continue;
    const u64 in_gap = passed[own.column + at] - passed[own.column + places[node.first + gap - 1]];
    double score = double(opening[node.first + gap] + in_gap);
    if (per_step > 0 && score < best) {
      // The authors round the proportions to float32.
      const double row_share = float(double(n_left) / n), center_share = float(double(gap) / k);
      const i64 depths = depth_sum(n_left, gap, row_share, center_share) - n_left * (sides & 1) +
                         depth_sum(n - n_left, k - gap, row_share, center_share) -
                         (n - n_left) * (sides >> 1);
      score += per_step * (double(depths) / n);
    }
    if (score < best) best = score, position = at;
  }
  store_best(own, best, position, scores, positions);
}
