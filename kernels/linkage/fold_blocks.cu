// Reductions of a block of distances, (n_rows, n_columns): by cluster, to the nearest, or to
// totals.
//
// rows, offsets, shares: layout.Members.
#include "neighbor_lists.cuh"

__device__ __forceinline__ double fold_in(int link, double total, double share, double value) {
  return link == MAX ? greater(total, value) : fma(share, value, total);
}

// out: (n_own, n_columns), the rows of each cluster folded into one. A thread for each entry.
__global__ void __launch_bounds__(THREADS)
    fold_rows(const double* block, const int* rows, const int* offsets, const double* shares,
              int n_own, int n_columns, int link, double* out) {
  const i64 at = thread_index(), own = at / n_columns, column = at % n_columns;
  if (own >= n_own) return;
  double total = 0;
  for (i64 row = offsets[own]; row < offsets[own + 1]; ++row)
    total = fold_in(link, total, shares[rows[row]], block[row * n_columns + column]);
  out[at] = total;
}

// out: (n_rows, n_clusters), the columns of each cluster folded into one. A thread for each entry,
// or with BY_WARPS a warp.
template <bool BY_WARPS>
__global__ void __launch_bounds__(THREADS)
    fold_columns(const double* block, const int* rows, const int* offsets, const double* shares,
                 const int* clusters, int n_rows, int n_clusters, int n_columns, int link,
                 double* out) {
  constexpr int LANES = BY_WARPS ? WARP : 1;
  const i64 at = thread_index() / LANES, row = at / n_clusters;
  if (row >= n_rows) return;
  const int cluster = clusters[at % n_clusters], lane = threadIdx.x % LANES;
  double total = 0;
  for (int entry = offsets[cluster] + lane; entry < offsets[cluster + 1]; entry += LANES)
    total = fold_in(link, total, shares[rows[entry]], block[row * n_columns + rows[entry]]);
  total = link == MAX ? across_lanes<LANES>(total, Greatest()) : across_lanes<LANES>(total, Sum());
  if (lane == 0) out[at] = total;
}

// The first five arrays after the block are layout.Queries. Results: (gridDim.y, n_rows,
// N_NEIGHBORS). A warp for each row and slice of the columns. Ties go as in neighbor_lists.cuh.
__global__ void __launch_bounds__(THREADS)
    nearest_in_block(const double* block, const int* queries, const double* cutoffs,
                     const int* active, const double* scalars, const int* tags, int n_rows,
                     int n_columns, int link, double* values, int* indices) {
  __shared__ NeighborLists<double, WARPS> lists;
  const i64 row = warp_index();
  if (row >= n_rows) return;
  const int query = queries[row], own = threadIdx.x / WARP;
  if (lane_index() == 0) lists.clear(own, cutoffs[row], query);
  __syncwarp();
  for (int first = blockIdx.y * WARP; first < n_columns; first += gridDim.y * WARP) {
    const int at = lesser(first + lane_index(), n_columns - 1), other = active[at];
    double value = block[row * n_columns + at];
    if (link == WARD) value /= scalars[query] + scalars[other];
    const unsigned key = other ^ query;
    // Rows with nothing in common all tie, so a tie that would lose does not take a turn.
    const double limit = lists.limit(own);
    const bool wins = value < limit || (value == limit && key < lists.keys[N_NEIGHBORS - 1][own]);
    in_turn(wins && first + lane_index() == at && tags[other] != tags[query],
            [&] { lists.offer(own, value, key); });
  }
  if (lane_index() == 0) lists.write(own, query, i64(blockIdx.y) * n_rows + row, values, indices);
}

// Results: (n_rows, n_ranges), as layout.Totals. Row i counts the columns before diagonal + i. A
// warp for each entry.
__global__ void __launch_bounds__(THREADS)
    block_totals(const double* block, const int* offsets, int n_rows, int n_columns, int n_ranges,
                 int diagonal, double* sums, double* squares, double* largest, double* least) {
  const i64 at = warp_index(), row = at / n_ranges, range = at % n_ranges;
  if (row >= n_rows) return;
  const i64 end = lesser(i64(offsets[range + 1]), diagonal + row);
  double sum = 0, square = 0, most = 0, fewest = infinity();
  for (i64 column = offsets[range] + lane_index(); column < end; column += WARP) {
    const double value = block[row * n_columns + column];
    sum += value;
    square = fma(value, value, square);
    most = greater(most, value);
    fewest = lesser(fewest, value);
  }
  sum = across_lanes(sum, Sum());
  square = across_lanes(square, Sum());
  most = across_lanes(most, Greatest());
  fewest = across_lanes(fewest, Least());
  if (lane_index() != 0) return;
  sums[at] = sum;
  squares[at] = square;
  largest[at] = most;
  least[at] = fewest;
}
