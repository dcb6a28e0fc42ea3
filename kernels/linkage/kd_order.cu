// One level of a k-d tree: keys that sort each segment of the rows by its widest feature.
//
// order, segments: (n_rows,), by position. The segments ascend, and some numbers are not used.
#include "common.cuh"

constexpr int SAMPLED_PAIRS = 16;

// features: (n_segments,). A warp for each segment, with lanes along the features. It compares mean
// gaps within a sample, which one outlier sways less than it does the range. Ties go to the lowest.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    widest_features(const T* points, const int* order, const int* segments, int n_rows,
                    int n_features, int n_segments, int* features) {
  const i64 segment = warp_index();
  if (segment >= n_segments) return;
  const int first = count_at_most(segments, n_rows, int(segment) - 1);
  const int size = count_at_most(segments, n_rows, int(segment)) - first;
  const int step = greater(size / (2 * SAMPLED_PAIRS), 1);
  double least = infinity();
  int widest = 0;
  for (int feature = lane_index(); feature < n_features; feature += WARP) {
    auto value = [&](int at) {
      return widen(points[i64(order[first + at]) * n_features + feature]);
    };
    double total = 0;
    for (int at = 0; at < size / 2; at += step) total -= fabs(value(at) - value(size - 1 - at));
    if (total < least) {
      least = total;
      widest = feature;
    }
  }
  least_across_lanes(least, widest);
  if (lane_index() == 0) features[segment] = widest;
}

// A thread for each position. A key is the segment, and then the leading bits of the value.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    split_keys(const T* points, const int* order, const int* segments, const int* features,
               int n_rows, int n_features, int segment_bits, u64* keys) {
  const i64 at = thread_index();
  if (at >= n_rows) return;
  const double value = widen(points[i64(order[at]) * n_features + features[segments[at]]]);
  keys[at] = u64(segments[at]) << (64 - segment_bits) | ordered_key(value) >> segment_bits;
}
