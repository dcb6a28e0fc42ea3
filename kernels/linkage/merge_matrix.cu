// A round of merges on the cluster matrix: rewrites the row of each union's first part.
//
// values: (size, size). active: the clusters in no union. parts, offsets, shares: layout.Unions.
// blockIdx.x is the union. A thread for each active cluster and each earlier union; no other thread
// reads the entries that it writes.
#include "matrix.cuh"

// A template and no generic lambda, which the NVRTC of CUDA 12 would take for host code.
template <typename Distance>
__device__ __forceinline__ double over_parts(const int* parts, const int* offsets,
                                             const double* shares, int link, int which,
                                             Distance distance) {
  double total = 0;
  for (int part = offsets[which]; part < offsets[which + 1]; ++part) {
    const double value = distance(parts[part]);
    total = link == MAX ? greater(total, value) : total + shares[part] * value;
  }
  return total;
}

__global__ void __launch_bounds__(THREADS, 8)
    merge_matrix(double* values, const int* ages, const int* active, const int* parts,
                 const int* offsets, const double* shares, const double* added_variances, int size,
                 int n_active, int link) {
  const int merged = blockIdx.x, at = blockIdx.y * THREADS + threadIdx.x;
  const int row = parts[offsets[merged]];
  auto to_union = [&](int other) {
    return over_parts(parts, offsets, shares, link, merged,
                      [&](int part) { return current_entry(values, ages, size, part, other); });
  };

  if (at < n_active) {
    values[i64(row) * size + active[at]] = to_union(active[at]) - added_variances[merged];
  } else if (const int earlier = at - n_active; earlier < merged) {
    const int other = parts[offsets[earlier]];
    const double value = over_parts(parts, offsets, shares, link, earlier, to_union) -
                         (added_variances[merged] + added_variances[earlier]);
    values[i64(row) * size + other] = values[i64(other) * size + row] = value;
  }
}
