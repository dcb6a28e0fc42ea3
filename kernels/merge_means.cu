// A round of merges on cluster means: each union's mean, at the index of its first part, and the
// variance of its parts about it.
//
// means: (n_slots, n_features). parts, offsets, shares: layout.Unions.
// A warp for each union, with lanes along the features.
#include "common.cuh"

__global__ void __launch_bounds__(THREADS)
    merge_means(double* means, const int* parts, const int* offsets, const double* shares,
                int n_unions, int n_features, double* spreads) {
  const i64 merged = warp_index();
  if (merged >= n_unions) return;
  const int first = offsets[merged], end = offsets[merged + 1];
  double spread = 0;
  for (int feature = lane_index(); feature < n_features; feature += WARP) {
    auto of = [&](int part) -> double& { return means[i64(parts[part]) * n_features + feature]; };
    // Summing offsets from one part leaves equal coordinates exactly as they were.
    double mean = of(first);
    for (int part = first + 1; part < end; ++part) mean += shares[part] * (of(part) - of(first));
    for (int part = first; part < end; ++part)
      spread += shares[part] * (of(part) - mean) * (of(part) - mean);
    of(first) = mean;
  }
  spread = across_lanes(spread, Sum());
  if (lane_index() == 0) spreads[merged] = spread;
}
