// A stable partition of the open nodes' members: those that go left, those that go right, and the
// rows that a cut separates from their centres. Any others are dropped.
//
// The ranges are the nodes, and a warp takes one stretch. counts: a zero, and then (3,
// n_stretches) by destination. One kernel counts, the caller accumulates, and one scatters.
#include "stretches.cuh"

constexpr int PARTED = 2, DROPPED = 3;  // the destinations after the two sides

// cuts: (n_nodes, 4): the feature or -1, the threshold, and whether each side is kept.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    choose_sides(const int* ranges, int n_ranges, int span, const int* members, const T* X,
                 const double* centers, int n_rows, int n_features, const double* cuts,
                 const int* labels, int n_labels, int n_stretches, i8* destinations, int* counts) {
  constexpr int AHEAD = 4;
  const Stretch own(ranges, n_ranges, span, warp_index());
  if (!own.exists) return;
  const double* cut = cuts + 4 * own.range;
  const int feature = greater(int(cut[0]), 0);
  const u64 threshold = ordered_key(cut[1]);
  const bool is_cut = cut[0] >= 0, keeps_left = cut[2] != 0, keeps_right = cut[3] != 0;
  int found[DROPPED] = {};
  for (int first = own.begin + lane_index(); first < own.end; first += AHEAD * WARP) {
    int own_members[AHEAD], owners[AHEAD];
    double values[AHEAD];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) own_members[i] = members[lesser(first + i * WARP, own.end - 1)];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) {
      values[i] = member_value(X, centers, n_rows, n_features, own_members[i], feature);
      owners[i] = own_members[i] < n_labels ? labels[own_members[i]] : -1;
    }
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) {
      if (first + i * WARP >= own.end) break;
      const bool right = ordered_key(values[i]) > threshold;
      int destination = (right ? keeps_right : keeps_left) ? right : DROPPED;
      if (is_cut && owners[i] >= 0 &&
          (ordered_key(centers[i64(owners[i]) * n_features + feature]) > threshold) != right)
        destination = PARTED;
      destinations[first + i * WARP] = destination;
#pragma unroll
      for (int each = 0; each < DROPPED; ++each) found[each] += destination == each;
    }
  }
#pragma unroll
  for (int each = 0; each < DROPPED; ++each) {
    const int total = across_lanes(found[each], Sum());
    if (lane_index() == 0) counts[1 + i64(each) * n_stretches + own.index] = total;
  }
}

__global__ void __launch_bounds__(THREADS)
    scatter_sides(const int* ranges, int n_ranges, int span, const int* members,
                  const i8* destinations, const int* before, int n_stretches, int* out) {
  const Stretch own(ranges, n_ranges, span, warp_index());
  if (!own.exists) return;
  int next[DROPPED];
#pragma unroll
  for (int each = 0; each < DROPPED; ++each)
    next[each] = before[i64(each) * n_stretches + own.index];
#pragma unroll 4
  for (int first = own.begin; first < own.end; first += WARP) {
    const int at = lesser(first + lane_index(), own.end - 1), member = members[at];
    const int destination = first + lane_index() < own.end ? destinations[at] : DROPPED;
#pragma unroll
    for (int each = 0; each < DROPPED; ++each) {
      const unsigned lanes = __ballot_sync(ALL_LANES, destination == each);
      if (destination == each) out[next[each] + __popc(lanes & lanes_below())] = member;
      next[each] += __popc(lanes);
    }
  }
}
