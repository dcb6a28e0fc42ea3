// Joins the shortlists that slices of the targets gave each query.
//
// parts: (n_slices, n_queries, N_NEIGHBORS). Results: (n_queries, N_NEIGHBORS).
// A thread for each query. A target that several slices found counts once. Ties: shortlist.cuh.
#include "shortlist.cuh"

template <typename T>
__global__ void __launch_bounds__(THREADS)
    join_shortlists(const T* part_values, const int* part_indices, const int* positions,
                    int n_slices, int n_queries, T* values, int* indices) {
  __shared__ Shortlists<T, THREADS> lists;
  const i64 query = thread_index();
  if (query >= n_queries) return;
  const int own = threadIdx.x, position = positions[query];
  lists.clear(own, T(infinity()), position);
  for (int slice = 0; slice < n_slices; ++slice) {
    const i64 first = (i64(slice) * n_queries + query) * N_NEIGHBORS;
    for (i64 at = first; at < first + N_NEIGHBORS && part_values[at] <= lists.limit(own); ++at) {
      const unsigned key = unsigned(part_indices[at] ^ position);
      bool known = false;
      for (int place = 0; place < N_NEIGHBORS; ++place) known |= lists.keys[place][own] == key;
      if (!known || part_indices[at] < 0) lists.offer(own, part_values[at], key);
    }
  }
  lists.write(own, position, query, values, indices);
}
