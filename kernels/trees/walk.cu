// Sends each row down a threshold tree (layout.FlatTree), comparing in float64.
//
// leaves: (n_rows,). With INTERVALS, also lowers above[node] to the least value that the node sends
// right; a minimum does not depend on the order of the atomics. A thread for each row.
#include "common.cuh"

// Positive floats order as their signed bits do, and negative ones against their unsigned bits.
__device__ __forceinline__ void lower_to(double* place, double value) {
  const i64 bits = __double_as_longlong(value);
  if (bits >= 0) atomicMin(reinterpret_cast<i64*>(place), bits);
  else atomicMax(reinterpret_cast<u64*>(place), u64(bits));
}

template <typename T, bool INTERVALS>
__global__ void __launch_bounds__(THREADS)
    walk_tree(const T* X, const int* feature, const double* threshold, const int* left,
              const int* right, int n_rows, int n_features, int* leaves, double* above) {
  const i64 row = thread_index();
  if (row >= n_rows) return;
  int node = 0;
  while (feature[node] >= 0) {
    const double value = widen(X[row * n_features + feature[node]]);
    const bool goes_left = ordered_key(value) <= ordered_key(threshold[node]);
    // A stale read costs only an atomic that changes nothing.
    if (INTERVALS && !goes_left && value < *static_cast<volatile double*>(above + node))
      lower_to(above + node, value);
    node = goes_left ? left[node] : right[node];
  }
  leaves[row] = node;
}
