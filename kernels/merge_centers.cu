// Merge the closest pairs of a layout.CenterQueue, with no word from the host between two merges.
//
// A step is two kernels. In the first, each thread takes every (gridDim.x THREADS)-th place, and each
// block reports its nearest to the query and its least bound. In the second, one block completes the
// query's search and takes the least bound. If that is current the pair merges, and either way its
// place is the next query. Steps after the last merge do nothing. Ties go to the lowest place.
//
// status: the merges done, and the query or -1. values, places: (2, n_blocks).
#include "common.cuh"

struct Best {
  double value = infinity();
  int place = GONE;

  __device__ __forceinline__ void offer(double other, int at) {
    if (other < value || (other == value && at < place)) {
      value = other;
      place = at;
    }
  }

  // The whole block must call it, and gets the result.
  __device__ __forceinline__ void across_block() {
    __shared__ double values[WARPS];
    __shared__ int places[WARPS];
    least_across_lanes(value, place);
    __syncthreads();
    if (lane_index() == 0) {
      values[threadIdx.x / WARP] = value;
      places[threadIdx.x / WARP] = place;
    }
    __syncthreads();
    for (int warp = 0; warp < WARPS; ++warp) offer(values[warp], places[warp]);
  }
};

__device__ __forceinline__ i64 first_coordinate(int place, int n_features) {
  return i64(place / TILE) * (n_features + 1) * TILE + place % TILE;
}

__global__ void __launch_bounds__(THREADS)
    scan_centers(const double* panels, const int* births, const double* bounds, int n_places,
                 int n_features, int count, const int* status, double* values, int* places) {
  if (status[0] == count) return;
  const int query = status[1], birth = query < 0 ? -1 : births[query];
  const double* own = panels + first_coordinate(greater(query, 0), n_features);
  Best best[2];
  for (i64 place = thread_index(); place < n_places; place += gridDim.x * THREADS) {
    if (place == query) continue;
    best[1].offer(bounds[place], place);
    if (births[place] > birth) continue;
    const double* other = panels + first_coordinate(place, n_features);
    double total = 0;
#pragma unroll 8
    for (i64 at = 0; at < i64(n_features) * TILE; at += TILE)
      total = fma(own[at] - other[at], own[at] - other[at], total);
    best[0].offer(total, place);
  }
#pragma unroll
  for (int kind = 0; kind < 2; ++kind) {
    best[kind].across_block();
    if (threadIdx.x == 0) {
      values[kind * gridDim.x + blockIdx.x] = best[kind].value;
      places[kind * gridDim.x + blockIdx.x] = best[kind].place;
    }
  }
}

// pairs: (count, 2). heights: (count,).
__global__ void __launch_bounds__(THREADS)
    settle_centers(double* panels, double* weights, int* births, int* nearest, double* bounds,
                   int n_features, int count, int first_birth, int halves, const double* values,
                   const int* places, int n_blocks, int* status, int* pairs, double* heights) {
  const int done = status[0], query = status[1];
  if (done == count) return;
  Best found, closest;
  for (int block = threadIdx.x; block < n_blocks; block += THREADS) {
    found.offer(values[block], places[block]);
    closest.offer(values[n_blocks + block], places[n_blocks + block]);
  }
  found.across_block();
  closest.across_block();
  if (query >= 0) closest.offer(found.value, query);
  const int a = closest.place, b = a == query ? found.place : nearest[a];
  const bool merges = births[b] <= births[a];
  const double total = weights[a] + weights[b], share = halves ? 0.5 : weights[b] / total;
  __syncthreads();

  if (merges) {
    double* own = panels + first_coordinate(a, n_features);
    const double* other = panels + first_coordinate(b, n_features);
    for (i64 at = threadIdx.x * TILE; at < i64(n_features) * TILE; at += THREADS * TILE)
      own[at] += share * (other[at] - own[at]);
  }
  if (threadIdx.x) return;
  if (query >= 0) {
    bounds[query] = found.value;
    if (found.place != GONE) nearest[query] = found.place;
  }
  status[1] = a;
  if (!merges) return;
  pairs[2 * done] = a;
  pairs[2 * done + 1] = b;
  heights[done] = closest.value;
  weights[a] = total;
  births[a] = first_birth + done;
  births[b] = GONE;
  bounds[a] = 0;
  bounds[b] = infinity();
  status[0] = done + 1;
}
