// A stable partition of every feature's sorted order: side 0, then side 1, and the rest dropped.
//
// items, ranks: (n_features, length). sides: by item. A warp for each feature and stretch of `span`
// positions: one kernel counts, the caller sums the counts, and one scatters.
#include "common.cuh"

// counts: (2, n_features, n_stretches).
__global__ void __launch_bounds__(THREADS)
    count_sides(const int* items, const i8* sides, int n_features, int length, int span,
                int* counts) {
  const i64 task = warp_index(), n_stretches = (length + span - 1) / span;
  if (task >= n_features * n_stretches) return;
  const int begin = task % n_stretches * span, end = lesser(begin + span, length);
  const int* column = items + task / n_stretches * length;
  int left = 0, right = 0;
  for (int at = begin + lane_index(); at < end; at += WARP) {
    const int side = sides[column[at]];
    left += side == 0;
    right += side == 1;
  }
  left = across_lanes(left, Sum());
  right = across_lanes(right, Sum());
  if (lane_index() != 0) return;
  counts[task] = left;
  counts[n_features * n_stretches + task] = right;
}

// before: as counts, summed over the feature's earlier stretches.
__global__ void __launch_bounds__(THREADS)
    scatter_sides(const int* items, const int* ranks, const i8* sides, const i64* before,
                  int n_features, int length, int span, int n_left, int n_right, int* new_items,
                  int* new_ranks) {
  const i64 task = warp_index(), n_stretches = (length + span - 1) / span;
  if (task >= n_features * n_stretches) return;
  const int begin = task % n_stretches * span, end = lesser(begin + span, length);
  const i64 source = task / n_stretches * length, target = task / n_stretches * (n_left + n_right);
  i64 left = target + before[task];
  i64 right = target + n_left + before[n_features * n_stretches + task];
  for (int first = begin; first < end; first += WARP) {
    const int at = first + lane_index(), item = at < end ? items[source + at] : 0;
    const int side = at < end ? sides[item] : -1;
    const unsigned lefts = __ballot_sync(ALL_LANES, side == 0);
    const unsigned rights = __ballot_sync(ALL_LANES, side == 1);
    if (side >= 0) {
      const i64 place = (side ? right : left) + __popc((side ? rights : lefts) & lanes_below());
      new_items[place] = item;
      new_ranks[place] = ranks[source + at];
    }
    left += __popc(lefts);
    right += __popc(rights);
  }
}
