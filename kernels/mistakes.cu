// The cut with the fewest mistakes in each stretch of each feature, for all the nodes of a level.
//
// items, ranks: cuda.cuts.SortedColumns. balance, center_ranks: (n_features, k). The mistakes of a
// cut are a prefix sum: a row below its centre adds its weight, a row above takes it away, and the
// centre adds its balance. There are three passes, mapped as in stretches.cuh: locate the centres,
// sum each stretch, and scan each stretch from the sums before it. Ties go to the lowest position.
#include "stretches.cuh"

struct MistakeTerms {
  const int* labels;
  const i64* fixed_point_weights;
  const i64* balance;       // of this feature
  const int* center_ranks;  // of this feature
  int n_rows;

  __device__ __forceinline__ i64 operator()(int item, int rank) const {
    if (item >= n_rows) return balance[item - n_rows];
    const int center = center_ranks[labels[item]];
    return fixed_point_weights[item] * (int(rank < center) - int(rank > center));
  }
};

// counts: (n_features, n_stretches), the centres in each stretch.
__global__ void __launch_bounds__(THREADS)
    locate_centers(const int* items, const int* ranks, const int* starts, int n_stretches,
                   int n_features, int n_rows, int k, int* center_ranks, int* counts) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  int count = 0;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP) {
    const int center = items[own.column + at] - n_rows;
    if (center < 0) continue;
    center_ranks[i64(own.feature) * k + center] = ranks[own.column + at];
    ++count;
  }
  count = across_lanes(count, Sum());
  if (lane_index() == 0) counts[own.task] = count;
}

__global__ void __launch_bounds__(THREADS)
    sum_mistakes(const int* items, const int* ranks, const int* starts, int n_stretches,
                 int n_features, int n_rows, int k, const int* center_ranks, const int* labels,
                 const i64* fixed_point_weights, const i64* balance, i64* sums) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  const i64 row = i64(own.feature) * k;
  const MistakeTerms term{labels, fixed_point_weights, balance + row, center_ranks + row, n_rows};
  i64 total = 0;
#pragma unroll 4
  for (int at = own.begin + lane_index(); at < own.end; at += WARP)
    total += term(items[own.column + at], ranks[own.column + at]);
  total = across_lanes(total, Sum());
  if (lane_index() == 0) sums[own.task] = total;
}

// mistakes_before, centers_before: (n_features * n_stretches + 1,) exclusive sums over all tasks.
// Every segment's mistakes add up to zero, so their sum needs no resetting.
__global__ void __launch_bounds__(THREADS)
    scan_mistakes(const int* items, const int* ranks, const int* starts, int n_stretches,
                  int n_features, int n_rows, int k, const int* center_ranks, const int* labels,
                  const i64* fixed_point_weights, const i64* balance, const int* first_stretch,
                  int n_segments, const i64* mistakes_before, const i64* centers_before,
                  const int* least_centers, int per_center, double* scores, int* positions) {
  const Stretch own(starts, n_stretches);
  if (own.feature >= n_features) return;
  const i64 row = i64(own.feature) * k;
  const MistakeTerms term{labels, fixed_point_weights, balance + row, center_ranks + row, n_rows};
  const int segment = own.segment(first_stretch, n_segments);
  const i64* centers = centers_before + (own.task - own.index);
  const int n_centers = centers[first_stretch[segment + 1]] - centers[first_stretch[segment]];
  int passed = centers[own.index] - centers[first_stretch[segment]];
  i64 mistakes = mistakes_before[own.task];

  double least = infinity();
  int position = -1;
  const bool no_cut =
      passed == n_centers || centers[own.index + 1] == centers[first_stretch[segment]];
  for (int first = own.begin; first < own.end && !no_cut; first += WARP) {
    const int at = first + lane_index();
    const bool inside = at < own.end;
    const int item = inside ? items[own.column + at] : 0;
    const int rank = inside ? ranks[own.column + at] : 0;
    const i64 through = mistakes + running_sum(inside ? term(item, rank) : 0);
    const unsigned met = __ballot_sync(ALL_LANES, inside && item >= n_rows);
    const int on_left = passed + __popc(met << (WARP - 1 - lane_index()));
    const int fewer = lesser(on_left, n_centers - on_left);
    // With a centre on the right, the next position is in the segment.
    if (inside && fewer >= least_centers[segment] && ranks[own.column + at + 1] != rank) {
      const double score = per_center ? double(through) / fewer : double(through);
      if (score < least) {
        least = score;
        position = at;
      }
    }
    mistakes = __shfl_sync(ALL_LANES, through, WARP - 1);
    passed += __popc(met);
  }
  store_best(own, least, position, scores, positions);
}
