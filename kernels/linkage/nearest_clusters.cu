// Each query cluster's N_NEIGHBORS nearest target clusters, without ever storing a distance.
//
// Inputs: layout.Blocks twice, layout.Search and the boxes. Results: (gridDim.y, n_queries,
// N_NEIGHBORS). A block takes one block of queries and every gridDim.y-th block of targets. It
// visits the queries' own blocks first, for tight limits, and then the stretches of targets whose
// boxes are within some query's limit. GROUPS says that clusters have several points (MEAN, MAX).
// Ties go as in neighbor_lists.cuh.
#include "blocks.cuh"
#include "boxes.cuh"
#include "neighbor_lists.cuh"

// Comparing products spares a division. This covers their rounding; the list then decides.
constexpr float SLACK = 1.000001f;

template <typename T>
struct Queries {
  NeighborLists<T, TILE> lists;
  T scalars[TILE];
  int positions[TILE], homes[TILE], tags[TILE];
};

template <typename T, bool GROUPS>
struct TileSpace {
  Operands<T> operands;
};

template <typename T>
struct TileSpace<T, true> {
  FoldSpace<T> folds;
};

// Offers a tile of single points to the neighbour lists. Each warp has its own queries.
template <typename T>
__device__ __forceinline__ void offer_points(Queries<T>& queries, const OwnValues<T>& values,
                                             const Block<T>& block, const T* scalars,
                                             const int* tags, int link) {
  const int row = first_own_row(), first = block.first_cluster + first_own_column();
  T own_scalars[OWN_COLUMNS];
#pragma unroll
  for (int j = 0; j < OWN_COLUMNS; ++j) own_scalars[j] = scalars[first + j];

  // Under both links the limit on a tile value is linear in the target's scalar.
  unsigned hits = 0;
#pragma unroll
  for (int i = 0; i < OWN_ROWS; ++i) {
    const T limit = queries.lists.limit(row + i) * SLACK, scalar = queries.scalars[row + i];
    const T slope = link == WARD ? limit : T(-1);
    const T base = link == WARD ? limit * scalar : limit - scalar;
#pragma unroll
    for (int j = 0; j < OWN_COLUMNS; ++j)
      if (values[i][j] <= fma(slope, own_scalars[j], base)) hits |= 1u << (i * OWN_COLUMNS + j);
  }
  if (hits) {
    for_own_entries([&](int i, int j) {
      if (first_own_column() + j >= block.n_clusters || tags[first + j] == queries.tags[row + i])
        hits &= ~(1u << (i * OWN_COLUMNS + j));
    });
  }
  in_turn(hits != 0, [&] {
    for_own_entries([&](int i, int j) {
      if (!(hits >> (i * OWN_COLUMNS + j) & 1)) return;
      const T both = queries.scalars[row + i] + own_scalars[j];
      queries.lists.offer(row + i, link == WARD ? values[i][j] / both : values[i][j] + both,
                          unsigned((first + j) ^ queries.positions[row + i]));
    });
  });
}

// Offers what block_distances left in the tile, a thread for each query.
template <typename T>
__device__ __forceinline__ void offer_groups(Queries<T>& queries, const FoldSpace<T>& space,
                                             const Block<T>& own, const Block<T>& block,
                                             const int* tags) {
  const int query = threadIdx.x;
  if (query >= own.n_clusters) return;
  const T* row = space.tile[own.first_lane(query)];
  for (int cluster = 0; cluster < block.n_clusters; ++cluster) {
    const T value = row[block.first_lane(cluster)];
    const int target = block.first_cluster + cluster;
    if (value <= queries.lists.limit(query) && tags[target] != queries.tags[query])
      queries.lists.offer(query, value, unsigned(target ^ queries.positions[query]));
  }
}

template <typename T, int NORM, bool GROUPS>
__global__ void __launch_bounds__(THREADS, RESIDENT<T, NORM>) nearest_clusters(
    const T* query_panels, const T* query_shares, const int* query_first_panel,
    const int* query_first_cluster, const int* query_ends, const T* query_anchors, const T* panels,
    const T* shares, const int* first_panel, const int* first_cluster, const int* ends,
    const int* positions, const int* homes, const T* cutoffs, const T* scalars, const int* tags,
    const T* lower, const T* upper, const T* box_scalars, const int* box_tags, int n_queries,
    int n_blocks, int n_features, T p, int link, T* values, int* indices, u64* pairs) {
  __shared__ TileSpace<T, GROUPS> space;
  __shared__ Queries<T> queries;
  __shared__ unsigned wanted[WARPS];

  const Blocks<T> query_blocks{query_panels, query_shares, query_first_panel, query_first_cluster,
                               query_ends};
  const Blocks<T> targets{panels, shares, first_panel, first_cluster, ends};
  const int n_stretches = (n_blocks + THREADS - 1) / THREADS;
  const Boxes<T> boxes{lower, upper, box_scalars, box_tags, n_blocks + n_stretches};
  const Block<T> own(query_blocks, blockIdx.x);
  const Panel<T> means(query_anchors, blockIdx.x, n_features);
  const int thread = threadIdx.x, count = own.n_clusters;

  if (thread < TILE) {
    const int query = own.first_cluster + lesser(thread, count - 1), position = positions[query];
    queries.positions[thread] = position;
    queries.homes[thread] = homes[query];
    queries.tags[thread] = tags[position];
    queries.scalars[thread] = scalars[position];
    queries.lists.clear(thread, thread < count ? cutoffs[query] : T(-1), position);
  }

  auto reaches = [&](int query, int box) {
    if (boxes.tags[box] == queries.tags[query]) return false;
    const T gap = boxes.template gap<NORM>(means.data + query, box, n_features);
    const T both = queries.scalars[query] + boxes.scalars[box];
    T limit = queries.lists.limit(query) * SLACK;
    if (link == MEAN && (NORM == SQUARES || NORM == EXPANDED)) limit *= limit;
    return link == WARD ? gap <= limit * both : gap + both <= limit;
  };
  auto any_reaches = [&](int box) {
    __syncthreads();
    return __syncthreads_or(thread < count && reaches(thread, box));
  };

  // Stages below zero are the queries' own blocks; one loop keeps the tile's code in one place.
  u64 n_tiles = 0;
  const int first_stretch = homes[own.first_cluster + count / 2] / THREADS;
  __syncthreads();
  for (int stage = -count; stage < n_stretches; ++stage) {
    int first;
    bool wants = false;
    if (stage < 0) {
      first = queries.homes[stage + count];
      if (stage > -count && first == queries.homes[stage + count - 1]) continue;
      if (!any_reaches(first)) continue;
      wants = thread == 0;
    } else {
      const int stretch = (first_stretch + stage) % n_stretches;
      if (!any_reaches(n_blocks + stretch)) continue;
      first = stretch * THREADS;
      const int block = first + thread, at = count_at_most(queries.homes, count, block);
      const bool is_home = at > 0 && queries.homes[at - 1] == block;
      if (block < n_blocks && block % gridDim.y == blockIdx.y && !is_home)
        for (int query = 0; query < count && !wants; ++query) wants = reaches(query, block);
    }
    const unsigned votes = __ballot_sync(ALL_LANES, wants);
    if (lane_index() == 0) wanted[thread / WARP] = votes;
    __syncthreads();

#pragma unroll 1
    for (int word = 0; word < WARPS; ++word) {
      for (unsigned bits = wanted[word]; bits; bits &= bits - 1) {
        const int index = first + word * WARP + __ffs(bits) - 1;
        const Block<T> block(targets, index);
        if constexpr (GROUPS) {
          // A large cluster starts with no limit, and each of its visits is dear.
          if (own.n_panels > 1 && !any_reaches(index)) continue;
          block_distances<NORM>(space.folds, query_blocks, own, targets, block, n_features, p,
                                link);
          offer_groups(queries, space.folds, own, block, tags);
        } else {
          OwnValues<T> tile;
          distance_tile<NORM>(space.operands, Panel<T>(query_panels, blockIdx.x, n_features),
                              Panel<T>(panels, index, n_features), n_features, p, tile);
          offer_points(queries, tile, block, scalars, tags, link);
        }
        n_tiles += u64(own.n_panels) * block.n_panels;
      }
    }
  }

  __syncthreads();
  if (thread < count) {
    const i64 row = i64(blockIdx.y) * n_queries + own.first_cluster + thread;
    queries.lists.write(thread, queries.positions[thread], row, values, indices);
  }
  if (thread == 0) atomicAdd(pairs, n_tiles * TILE * TILE);
}
