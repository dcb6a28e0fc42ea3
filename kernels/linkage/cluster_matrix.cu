// The symmetric matrix of MEAN or MAX distances between clusters.
//
// Input: layout.Blocks. out: (n_clusters, n_clusters), of which the diagonal is left alone.
// A block takes one block of clusters, the longest rows of the triangle first, against every
// gridDim.y-th block up to itself, and writes both mirror images along their rows.
//
// A float32 entry is within a relative 5e-6 of the panels' exact value. Its roundings are 36 for a
// pair of points, 4 for the shares, 28 for the sums in a tile and 1 for the sum of the tiles, which
// is carried in float64. MINKOWSKI's powers make that 7e-6. EXPANDED is only a lower bound.
#include "blocks.cuh"

template <typename T, int NORM>
__global__ void __launch_bounds__(THREADS, RESIDENT<T, NORM>)
    cluster_matrix(const T* panels, const T* shares, const int* first_panel,
                   const int* first_cluster, const int* ends, int n_clusters, int n_features, T p,
                   int link, double* out) {
  __shared__ FoldSpace<T> space;
  const Blocks<T> blocks{panels, shares, first_panel, first_cluster, ends};
  const int index = gridDim.x - 1 - blockIdx.x;
  const Block<T> a(blocks, index);
  for (int other = blockIdx.y; other < index + (a.n_clusters > 1); other += gridDim.y) {
    const Block<T> b(blocks, other);
    block_distances<NORM, sizeof(T) == 4>(space, blocks, a, blocks, b, n_features, p, link);
    for (int pair = threadIdx.x; pair < a.n_clusters * b.n_clusters; pair += THREADS) {
      for (int mirrored = 0; mirrored < 2; ++mirrored) {
        const int i = mirrored ? pair % a.n_clusters : pair / b.n_clusters;
        const int j = mirrored ? pair / a.n_clusters : pair % b.n_clusters;
        const i64 row = a.first_cluster + i, column = b.first_cluster + j;
        if (column < row)
          out[mirrored ? column * n_clusters + row : row * n_clusters + column] =
              space.tile[a.first_lane(i)][b.first_lane(j)];
      }
    }
  }
}
