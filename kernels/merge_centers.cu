// Merge the closest pairs of a layout.CenterQueue, `count` of them in one launch.
//
// A step has a part for each block of the grid, in which a thread takes every (gridDim.x THREADS)-th
// place. A part reports its nearest to the query and its least bound. The block that reports last
// completes the query's search and takes the least bound. If that is current the pair merges, and
// either way its place is the next query. Ties go to the lowest place.
//
// Blocks draw the parts as numbered tickets, and wait until the steps before theirs are settled.
// Earlier tickets are all held by running blocks, so this ends however few blocks are resident.
//
// status: the merges done, and the query or -1. counters: zero at the start. values, places:
// (2, gridDim.x). pairs: (count, 2). heights: (count,).
#include "common.cuh"

enum Counter { DRAWN, REPORTED, SETTLED };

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

__device__ __forceinline__ void scan_part(const double* panels, const int* births,
                                          const double* bounds, int n_places, int n_features,
                                          int part, const int* status, double* values,
                                          int* places) {
  const int query = status[1], birth = query < 0 ? -1 : births[query];
  const double* own = panels + first_coordinate(greater(query, 0), n_features);
  Best best[2];
  for (i64 place = part * THREADS + threadIdx.x; place < n_places; place += gridDim.x * THREADS) {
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
      values[kind * gridDim.x + part] = best[kind].value;
      places[kind * gridDim.x + part] = best[kind].place;
    }
  }
}

__device__ __forceinline__ void settle(double* panels, double* weights, int* births, int* nearest,
                                       double* bounds, int n_features, int first_birth, int halves,
                                       const double* values, const int* places, int* status,
                                       int* pairs, double* heights) {
  const int done = status[0], query = status[1], n_parts = gridDim.x;
  Best found, closest;
  for (int part = threadIdx.x; part < n_parts; part += THREADS) {
    found.offer(values[part], places[part]);
    closest.offer(values[n_parts + part], places[n_parts + part]);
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

// Thread 0 speaks for its block. A barrier and a fence before it counts publish the block's writes,
// and a fence and a barrier after it reads a counter let the block see those of the others.
__global__ void __launch_bounds__(THREADS, 4)
    merge_centers(double* panels, double* weights, int* births, int* nearest, double* bounds,
                  int n_places, int n_features, int count, int first_birth, int halves,
                  int* status, u64* counters, double* values, int* places, int* pairs,
                  double* heights) {
  __shared__ int part;
  for (;;) {
    if (threadIdx.x == 0) {
      const u64 ticket = atomicAdd(counters + DRAWN, 1ULL), step = ticket / gridDim.x;
      while (*static_cast<volatile u64*>(counters + SETTLED) < step) __nanosleep(32);
      __threadfence();
      part = ticket % gridDim.x;
    }
    __syncthreads();
    if (status[0] == count) return;
    scan_part(panels, births, bounds, n_places, n_features, part, status, values, places);

    bool is_last = false;
    if (threadIdx.x == 0) {
      __threadfence();
      is_last = (atomicAdd(counters + REPORTED, 1ULL) + 1) % gridDim.x == 0;
      __threadfence();
    }
    if (!__syncthreads_or(is_last)) continue;
    settle(panels, weights, births, nearest, bounds, n_features, first_birth, halves, values,
           places, status, pairs, heights);
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(counters + SETTLED, 1ULL);
    }
  }
}
