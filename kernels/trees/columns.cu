// The code of each value: the last bin whose edge is not above it.
//
// X: (n_rows, n_features). edges: (n_features, n_bins), ascending, where n_bins is a power of two.
// codes: as X. A block takes `span` rows and a group of features, as in bin_sums.cuh. It searches a
// copy of their edges in shared memory, where they fit.
#include "bin_sums.cuh"

constexpr int SHARED_EDGES = 4096;

template <typename T>
__global__ void __launch_bounds__(THREADS)
    encode(const T* X, const double* edges, int n_rows, int n_features, int n_bins, int group,
           int span, int* codes) {
  constexpr int AHEAD = 4;
  __shared__ u64 keys[SHARED_EDGES];
  const FeatureGroup features(n_features, group);
  const bool is_shared = i64(group) * n_bins <= SHARED_EDGES;
  const int n_own = lesser(group, n_features - features.first_slot);
  // The group's features alternate, which spreads the first steps of a search over the banks.
  for (int at = threadIdx.x; is_shared && at < n_own * n_bins; at += THREADS)
    keys[at % n_bins * group + at / n_bins] =
        ordered_key(edges[i64(features.first_slot) * n_bins + at]);
  __syncthreads();
  if (features.slot >= n_features) return;

  const i64 end = lesser((features.stretch + 1) * span, i64(n_rows));
  const int step = features.members_at_once, own = features.slot - features.first_slot;
  for (i64 first = features.stretch * span + features.first_member; first < end;
       first += AHEAD * step) {
    u64 wanted[AHEAD];
    int found[AHEAD] = {};
#pragma unroll
    for (int i = 0; i < AHEAD; ++i)
      wanted[i] =
          ordered_key(widen(X[lesser(first + i * step, end - 1) * n_features + features.slot]));
    for (int half = n_bins / 2; half > 0; half /= 2) {
#pragma unroll
      for (int i = 0; i < AHEAD; ++i) {
        const int trial = found[i] + half;
        const u64 edge = is_shared ? keys[trial * group + own]
                                   : ordered_key(edges[i64(features.slot) * n_bins + trial]);
        if (edge <= wanted[i]) found[i] = trial;
      }
    }
#pragma unroll
    for (int i = 0; i < AHEAD; ++i)
      if (first + i * step < end) codes[(first + i * step) * n_features + features.slot] = found[i];
  }
}
