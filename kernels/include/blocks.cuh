// MEAN and MAX distances between the clusters of two blocks (layout.Blocks), folded from tiles.
// The sums run in a fixed order, with no atomics.
#pragma once
#include "tile.cuh"

template <typename T>
struct Blocks {
  const T* panels;
  const T* shares;
  const int* first_panel;
  const int* first_cluster;
  const int* ends;
};

// One block: several clusters in one panel, or one cluster in several.
template <typename T>
struct Block {
  int first_panel, n_panels, first_cluster, n_clusters;
  const int* ends;

  __device__ __forceinline__ Block(const Blocks<T>& blocks, int index)
      : first_panel(blocks.first_panel[index]),
        n_panels(blocks.first_panel[index + 1] - first_panel),
        first_cluster(blocks.first_cluster[index]),
        n_clusters(blocks.first_cluster[index + 1] - first_cluster),
        ends(blocks.ends + first_cluster) {}

  __device__ __forceinline__ int first_lane(int cluster) const {
    return cluster ? ends[cluster - 1] : 0;
  }

  __device__ __forceinline__ int end_lane(int cluster, int panel) const {
    return lesser(ends[cluster] - panel * TILE, TILE);
  }
};

template <typename T>
union FoldSpace {
  Operands<T> operands;
  T tile[TILE][TILE + 1];
};

template <typename T>
__device__ __forceinline__ T fold(int link, T total, T value) {
  return link == MAX ? greater(total, value) : total + value;
}

// Folds value(first)..value(end - 1), at most TILE of them. IN_EIGHTS, a sum is within 14
// roundings and not 63.
template <bool IN_EIGHTS, typename T, typename Value>
__device__ __forceinline__ T fold_lanes(int link, int first, int end, Value value) {
  T total = 0;
  if constexpr (IN_EIGHTS) {
    for (; first + 8 <= end; first += 8)
      total = fold(link, total, fold_lanes<false, T>(link, first, first + 8, value));
    return fold(link, total, fold_lanes<false, T>(link, first, end, value));
  } else {
    for (int at = first; at < end; ++at) total = fold(link, total, value(at));
    return total;
  }
}

// Leaves the distance of clusters a and b in space.tile[a's first lane][b's first lane].
// The whole block must call it. It opens and closes with a barrier.
// PRECISE is for float32 results that nothing checks in float64; see cluster_matrix.cu.
template <int NORM, bool PRECISE = false, typename T>
__device__ __forceinline__ void block_distances(FoldSpace<T>& space, const Blocks<T>& row_blocks,
                                                const Block<T>& a, const Blocks<T>& column_blocks,
                                                const Block<T>& b, int n_features, T p, int link) {
  // Blocks of several panels make at most TILE pairs of clusters, so one for a thread to carry.
  const bool carries = a.n_panels > 1 || b.n_panels > 1;
  double carried = 0;
  for (int down = 0; down < a.n_panels; ++down) {
    for (int across = 0; across < b.n_panels; ++across) {
      const int row_panel = a.first_panel + down, column_panel = b.first_panel + across;
      OwnValues<T> values;
      distance_tile<NORM, PRECISE>(
          space.operands, Panel<T>(row_blocks.panels, row_panel, n_features),
          Panel<T>(column_blocks.panels, column_panel, n_features), n_features, p, values);
      if (link == MEAN) {
        const T* own = row_blocks.shares + i64(row_panel) * TILE + first_own_row();
        const Quad<T> s[2] = {quad(own), quad(own + 4)};
        const Quad<T> t =
            quad(column_blocks.shares + i64(column_panel) * TILE + first_own_column());
        for_own_entries([&](int i, int j) {
          if constexpr (NORM == SQUARES || NORM == EXPANDED) values[i][j] = sqrt(values[i][j]);
          values[i][j] = values[i][j] * s[i / 4].at[i % 4] * t.at[j];
        });
      }
      __syncthreads();
      for_own_entries([&](int i, int j) {
        space.tile[first_own_row() + i][first_own_column() + j] = values[i][j];
      });
      __syncthreads();

      const int column = threadIdx.x % TILE;
      for (int cluster = threadIdx.x / TILE; cluster < a.n_clusters; cluster += THREADS / TILE) {
        const int first = a.first_lane(cluster), end = a.end_lane(cluster, down);
        auto in_column = [&](int row) { return space.tile[row][column]; };
        space.tile[first][column] = fold_lanes<PRECISE, T>(link, first, end, in_column);
      }
      __syncthreads();

      // Neighbouring lanes take the same columns of different rows, so their loops run in step.
      for (int pair = threadIdx.x; pair < a.n_clusters * b.n_clusters; pair += THREADS) {
        T* row = space.tile[a.first_lane(pair % a.n_clusters)];
        const int cluster = pair / a.n_clusters;
        const int first = b.first_lane(cluster), end = b.end_lane(cluster, across);
        T total = fold_lanes<PRECISE, T>(link, first, end, [&](int at) { return row[at]; });
        if (carries) total = T(carried = fold<double>(link, carried, total));
        row[first] = total;
      }
    }
  }
  __syncthreads();
}

// The blocks to keep on a multiprocessor: as many as leave enough registers not to spill.
#if __CUDA_ARCH__ == 1070 || __CUDA_ARCH__ >= 1200
constexpr int RESIDENT_IN_FLOAT32 = 3;
#else
constexpr int RESIDENT_IN_FLOAT32 = 4;
#endif
template <typename T, int NORM>
constexpr int RESIDENT = sizeof(T) == 4 && NORM != MINKOWSKI && NORM != ARC ? RESIDENT_IN_FLOAT32 : 2;
