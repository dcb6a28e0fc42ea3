// The float64 tile value of A[a[i]] and B[b[i]] for each i.
//
// PAIR_LANES neighbouring lanes read a pair's features together.
#include "norms.cuh"

constexpr int PAIR_LANES = 8;

template <typename S, typename T>
__global__ void __launch_bounds__(THREADS)
    pair_distances(const S* A, const int* a, const T* B, const int* b, i64 n_pairs, int n_features,
                   int norm, double p, double* out) {
  // Spare lanes repeat the last pair, because the shuffles need the whole warp.
  const i64 wanted = thread_index() / PAIR_LANES, pair = lesser(wanted, n_pairs - 1);
  const double value = point_distance<PAIR_LANES>(
      A + i64(a[pair]) * n_features, B + i64(b[pair]) * n_features, n_features, norm, p);
  if (wanted < n_pairs && threadIdx.x % PAIR_LANES == 0) out[pair] = value;
}
