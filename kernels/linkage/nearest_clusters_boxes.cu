// Computes the boxes of boxes.cuh.
//
// anchors: (n_blocks, n_features + 1, TILE). lower, upper: (n_features, n_boxes).
// A warp for each box and feature, and one more for the box's scalar and tag.
#include "boxes.cuh"

template <typename T>
__global__ void __launch_bounds__(THREADS)
    fill_boxes(const T* anchors, const int* first_cluster, const T* scalars, const int* tags,
               int n_blocks, int n_boxes, int n_features, int link, T* lower, T* upper,
               T* box_scalars, int* box_tags) {
  const i64 task = warp_index();
  if (task >= i64(n_boxes) * (n_features + 1)) return;
  const int box = task / (n_features + 1), feature = task % (n_features + 1);
  const int first = box < n_blocks ? box : (box - n_blocks) * THREADS;
  const int end = box < n_blocks ? box + 1 : lesser(first + THREADS, n_blocks);

  T low = T(infinity()), high = -low;
  int tag = tags[first_cluster[first]];
  if (feature < n_features) {
    for (i64 block = first; block < end; ++block) {
      for (int lane = lane_index(); lane < TILE; lane += WARP) {
        const T value = anchors[(block * (n_features + 1) + feature) * TILE + lane];
        low = lesser(low, value);
        high = greater(high, value);
      }
    }
  } else {
    for (int at = first_cluster[first] + lane_index(); at < first_cluster[end]; at += WARP) {
      low = lesser(low, scalars[at]);
      high = greater(high, scalars[at]);
      if (tags[at] != tag) tag = MIXED;
    }
  }
  low = across_lanes(low, Least());
  high = across_lanes(high, Greatest());
  tag = across_lanes(tag, Least());
  if (lane_index() != 0) return;
  if (feature < n_features) {
    lower[i64(feature) * n_boxes + box] = low;
    upper[i64(feature) * n_boxes + box] = high;
  } else {
    box_scalars[box] = link == WARD ? high : low;
    box_tags[box] = tag;
  }
}
