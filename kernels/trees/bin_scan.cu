// Gathers the rows of some bins, with keys that sort them by bin and then by value.
//
// A range is one node's members, once for each feature that has a chosen bin. features:
// (n_ranges,). bin_numbers: (n_ranges, n_bins), each bin's number in the window, or -1.
// A warp takes one stretch of at most 1,024 members, and claims its room with one atomic. So the
// order of the output depends on timing, but only among equal values once it is sorted.
#include "stretches.cuh"

constexpr int FLOAT_KEY_BITS = 35;  // the key of a float32 value has no more that can differ

// With float32, `keys` is the whole sort key and `bins` is not written.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    gather_window(const int* ranges, int n_ranges, int span, const int* members, const int* codes,
                  const T* X, int n_rows, int n_features, const int* features,
                  const int* bin_numbers, int n_bins, int* n_gathered, int* positions,
                  double* values, u64* keys, int* bins) {
  constexpr int AHEAD = 4;
  const Stretch own(ranges, n_ranges, span, warp_index());
  if (!own.exists) return;
  const int feature = features[own.range];
  const int* numbers = bin_numbers + i64(own.range) * n_bins;
  const int first = own.begin + lane_index();
  unsigned chosen = 0;
  for (int turn = 0; first + turn * WARP < own.end; turn += AHEAD) {
    int own_members[AHEAD], own_codes[AHEAD];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i)
      own_members[i] = members[lesser(first + (turn + i) * WARP, own.end - 1)];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i)
      own_codes[i] = codes[i64(own_members[i]) * n_features + feature];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) {
      const bool is_row = first + (turn + i) * WARP < own.end && own_members[i] < n_rows;
      chosen |= unsigned(is_row && numbers[own_codes[i]] >= 0) << (turn + i);
    }
  }
  const int through = running_sum(__popc(chosen));
  const int room = lane_index() == WARP - 1 && through ? atomicAdd(n_gathered, through) : 0;
  int place = __shfl_sync(ALL_LANES, room, WARP - 1) + through - __popc(chosen);
  for (; chosen; chosen &= chosen - 1, ++place) {
    const int position = first + (__ffs(chosen) - 1) * WARP;
    const i64 entry = i64(members[position]) * n_features + feature;
    const int bin = numbers[codes[entry]];
    const double value = widen(X[entry]);
    positions[place] = position;
    values[place] = value;
    if constexpr (sizeof(T) == 4) {
      keys[place] = u64(bin) << FLOAT_KEY_BITS | ordered_key(value) >> (64 - FLOAT_KEY_BITS);
    } else {
      keys[place] = ordered_key(value);
      bins[place] = bin;
    }
  }
}
