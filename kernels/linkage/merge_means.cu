// A round of merges on cluster means: each union's mean and variance, at the index of its first
// part.
//
// means: (n, n_features). variances: (n,). parts, offsets, shares: layout.Unions.
// A warp for each union, with lanes along the features.
#include "common.cuh"

__global__ void __launch_bounds__(THREADS)
    merge_means(double* means, double* variances, const int* parts, const int* offsets,
                const double* shares, int n_unions, int n_features) {
  const i64 merged = warp_index();
  if (merged >= n_unions) return;
  const int first = offsets[merged], end = offsets[merged + 1];
  double variance = 0;
  for (int feature = lane_index(); feature < n_features; feature += WARP) {
    auto of = [&](int part) -> double& { return means[i64(parts[part]) * n_features + feature]; };
    // Summing offsets from one part leaves equal coordinates exactly as they were.
    double mean = of(first);
    for (int part = first + 1; part < end; ++part) mean += shares[part] * (of(part) - of(first));
    for (int part = first; part < end; ++part)
      variance += shares[part] * (of(part) - mean) * (of(part) - mean);
    of(first) = mean;
  }
  for (int part = first + lane_index(); part < end; part += WARP)
    variance += shares[part] * variances[parts[part]];
  variance = across_lanes(variance, Sum());
  if (lane_index() == 0) variances[parts[first]] = variance;
}
