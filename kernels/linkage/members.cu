// Shares clusters out among the blocks of the tile routine, in their order.
//
// sizes, ends: (n_clusters,). `ends` is as in layout.Blocks, so a block starts wherever it equals
// the size. A thread for each run of clusters. Filling is sequential, so each run starts a new
// block.
#include "common.cuh"

__global__ void __launch_bounds__(THREADS)
    fill_blocks(const int* sizes, int n_clusters, int run, int* ends) {
  const i64 first = thread_index() * run;
  int filled = 0;
  for (i64 cluster = first; cluster < lesser(first + run, i64(n_clusters)); ++cluster) {
    filled = sizes[cluster] + (filled + sizes[cluster] > TILE ? 0 : filled);
    ends[cluster] = filled;
  }
}
