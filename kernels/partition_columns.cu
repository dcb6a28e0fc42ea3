// A stable partition of every feature's sorted order: side 0, then side 1, and the rest dropped.
//
// items, ranks: (n_features, length). sides: by item. A warp for each feature and stretch of `span`
// positions: one kernel counts, the caller sums the counts, and one scatters.
#include "stretches.cuh"

// Finds each member's side under its node's cut, or -1 to drop it. One thread takes each member.
// kept is (n_nodes, 2). A position's destination is 2 * node + side; or 2 * n_nodes for a row that
// is separated from its centre and dropped; or 2 * n_nodes + 1 for any other dropped member.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    choose_sides(const int* members, const T* X, const double* centers, int n_rows, int n_features,
                 const int* offsets, int n_nodes, const i8* kept, const int* features,
                 const double* thresholds, const int* labels, int n_labels, i8* sides,
                 int* destinations) {
  const i64 at = thread_index();
  if (at >= offsets[n_nodes]) return;
  const int node = count_at_most(offsets, n_nodes, int(at)) - 1;
  const int member = members[at], feature = features[node];
  int side = -1, destination = 2 * n_nodes + 1;
  if (feature >= 0) {
    const double threshold = thresholds[node];
    const bool right = member_value(X, centers, n_rows, n_features, member, feature) > threshold;
    if (member < n_labels &&
        (centers[i64(labels[member]) * n_features + feature] > threshold) != right)
      destination = 2 * n_nodes;
    else if (kept[2 * node + right])
      side = right, destination = 2 * node + right;
  }
  sides[member] = side;
  destinations[at] = destination;
}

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

// `before` has the shape of `counts`, and holds their sums over the feature's earlier stretches.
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
