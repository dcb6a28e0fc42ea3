// Joins the neighbour lists that slices of the targets gave each query.
//
// parts: (n_slices, n_queries, N_NEIGHBORS). Results: (n_queries, N_NEIGHBORS).
// A thread for each query. A target that several slices found counts once.
// Ties go as in neighbor_lists.cuh.
#include "neighbor_lists.cuh"

template <typename T>
__global__ void __launch_bounds__(THREADS)
    join_neighbor_lists(const T* part_values, const int* part_indices, const int* positions,
                    int n_slices, int n_queries, T* values, int* indices) {
  __shared__ NeighborLists<T, THREADS> lists;
  const i64 query = thread_index();
  if (query >= n_queries) return;
  const int own = threadIdx.x, position = positions[query];
  lists.clear(own, T(infinity()), position);
  for (int slice = 0; slice < n_slices; ++slice) {
    const i64 first = (i64(slice) * n_queries + query) * N_NEIGHBORS;
    for (i64 at = first; at < first + N_NEIGHBORS && part_values[at] <= lists.limit(own); ++at) {
      const unsigned key = unsigned(part_indices[at] ^ position);
      bool known = false;
      for (int rank = 0; rank < N_NEIGHBORS; ++rank) known |= lists.keys[rank][own] == key;
      if (!known || part_indices[at] < 0) lists.offer(own, part_values[at], key);
    }
  }
  lists.write(own, position, query, values, indices);
}
