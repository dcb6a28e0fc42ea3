// Merge the closest pairs of a layout.CenterQueue, `count` of them in one launch.
//
// A step has a part for each block of the grid, and the threads take the positions in turn. A part
// reports its nearest to the query and its least bound. The block that reports last completes the
// query's search and takes the least bound. If that is current the pair merges, and either way its
// position is the next query. Ties go to the lowest position.
//
// The first step has no query, and rounds the centres to float32. A search runs on that copy, and
// only its winner is measured in float64. If the runner-up is within the rounding of the winner, a
// second step measures all such close calls in float64.
//
// Blocks draw the parts as numbered tickets, and wait until the steps before theirs are settled.
// Earlier tickets are all held by running blocks, so this ends however few blocks are resident.
//
// rounded: as the panels. origin: (n_features,). status: by Status, (0, NONE, NONE) at the start.
// counters: by Counter, zero at the start. keys: (2, gridDim.x, 2). positions: (2, gridDim.x).
// pairs: (count, 2). heights: (count,).
#include "center_panels.cuh"

enum Counter { DRAWN, REPORTED, SETTLED };
// The merges done, the query, and in a step of close calls the bits of their float32 limit.
enum Status { DONE, QUERY, LIMIT };
constexpr int NONE = -1;

// The least of some keys, the lowest position that has it, and the next key. Keys are integers that
// sort as the distances do, because comparing doubles is slow float64 work too.
struct Best {
  u64 key = ~0ULL, runner_up = ~0ULL;
  int position = GONE;

  __device__ __forceinline__ void offer(u64 other, int at, u64 other_runner_up = ~0ULL) {
    runner_up = lesser(lesser(runner_up, other_runner_up), greater(key, other));
    if (other < key || (other == key && at < position)) {
      key = other;
      position = at;
    }
  }

  // A slot has one of the positions and two of the keys.
  __device__ __forceinline__ void write(u64* keys, int* positions, int slot) const {
    keys[2 * slot] = key;
    keys[2 * slot + 1] = runner_up;
    positions[slot] = position;
  }

  __device__ __forceinline__ void offer_slot(const u64* keys, const int* positions, int slot) {
    offer(keys[2 * slot], positions[slot], keys[2 * slot + 1]);
  }

  // The whole block must call it, and gets the result.
  __device__ __forceinline__ void across_block() {
    __shared__ u64 keys[2 * WARPS];
    __shared__ int positions[WARPS];
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2) {
      const u64 other = __shfl_xor_sync(ALL_LANES, key, step);
      const u64 other_runner_up = __shfl_xor_sync(ALL_LANES, runner_up, step);
      offer(other, __shfl_xor_sync(ALL_LANES, position, step), other_runner_up);
    }
    __syncthreads();
    if (lane_index() == 0) write(keys, positions, threadIdx.x / WARP);
    __syncthreads();
    *this = Best();
    for (int warp = 0; warp < WARPS; ++warp) offer_slot(keys, positions, warp);
  }
};

struct Queue {
  double *panels, *weights;
  int *births, *nearest;
  double* bounds;
  float* rounded;
  const double* origin;
  int n_positions, n_features;

  __device__ __forceinline__ Center<double> exact(int position) const {
    return {panels, position, n_features};
  }

  __device__ __forceinline__ Center<float> rough(int position) const {
    return {rounded, position, n_features};
  }

  __device__ __forceinline__ void round(int position, int feature) const {
    rough(position)[feature] = float(exact(position)[feature] - origin[feature]);
  }
};

__device__ __forceinline__ void scan_part(const Queue& queue, int part, const int* status,
                                          u64* keys, int* positions) {
  const int query = status[QUERY], limit = status[LIMIT], n_features = queue.n_features;
  const int birth = query == NONE ? -1 : queue.births[query];
  Best found, closest;
  const int stride = gridDim.x * THREADS;
  const int first = part * THREADS + threadIdx.x;
  for (int position = first; position < queue.n_positions; position += stride) {
    if (position == query) continue;
    closest.offer(ordered_key(queue.bounds[position]), position);
    if (query == NONE && queue.births[position] != GONE)
      for (int feature = 0; feature < n_features; ++feature) queue.round(position, feature);
    if (queue.births[position] > birth) continue;
    float& estimate = queue.rough(position)[n_features];  // kept for a step of close calls
    if (limit == NONE) {
      // Two coordinates that have overflowed differ by NaN, which fmin drops.
      const float total = squared_distance(queue.rough(query), queue.rough(position), n_features);
      estimate = fmin(total, float(infinity()));
      found.offer(__float_as_int(estimate), position);
    } else if (estimate <= __int_as_float(limit)) {
      const double total = squared_distance(queue.exact(query), queue.exact(position), n_features);
      found.offer(ordered_key(total), position);
    }
  }
  found.across_block();
  closest.across_block();
  if (threadIdx.x) return;
  found.write(keys, positions, part);
  closest.write(keys, positions, gridDim.x + part);
}

__device__ __forceinline__ void settle(const Queue& queue, int first_birth, int equal_weights,
                                       const u64* keys, const int* positions, int* status,
                                       int* pairs, double* heights) {
  const int done = status[DONE], query = status[QUERY], n_features = queue.n_features;
  const bool is_rough = status[LIMIT] == NONE;
  Best found, closest;
  for (int part = threadIdx.x; part < gridDim.x; part += THREADS) {
    found.offer_slot(keys, positions, part);
    closest.offer_slot(keys, positions, gridDim.x + part);
  }
  found.across_block();
  closest.across_block();

  if (found.position == GONE) {
    found.key = ordered_key(infinity());
  } else if (is_rough) {
    const float length = squared_length(queue.rough(query), n_features);
    const float limit = close_call_limit(__int_as_float(found.key), length, n_features);
    if (found.runner_up <= u64(__float_as_int(limit))) {
      if (threadIdx.x == 0) status[LIMIT] = __float_as_int(limit);
      return;
    }
    found.key = ordered_key(
        squared_distance_by_block(queue.exact(query), queue.exact(found.position), n_features));
  }
  if (query != NONE) closest.offer(found.key, query);
  const int a = closest.position, b = a == query ? found.position : queue.nearest[a];
  const bool merges = queue.births[b] <= queue.births[a];
  const double total = queue.weights[a] + queue.weights[b];
  const double share = equal_weights ? 0.5 : queue.weights[b] / total;
  __syncthreads();

  if (merges) {
    const Center<double> own = queue.exact(a), other = queue.exact(b);
    for (int feature = threadIdx.x; feature < n_features; feature += THREADS) {
      own[feature] += share * (other[feature] - own[feature]);
      queue.round(a, feature);
    }
  }
  if (threadIdx.x) return;
  if (query != NONE) {
    queue.bounds[query] = key_value(found.key);
    if (found.position != GONE) queue.nearest[query] = found.position;
  }
  status[QUERY] = a;
  status[LIMIT] = NONE;
  if (!merges) return;
  pairs[2 * done] = a;
  pairs[2 * done + 1] = b;
  heights[done] = key_value(closest.key);
  queue.weights[a] = total;
  queue.births[a] = first_birth + done;
  queue.births[b] = GONE;
  queue.bounds[a] = 0;
  queue.bounds[b] = infinity();
  status[DONE] = done + 1;
}

// Thread 0 speaks for its block. A barrier and a fence before it counts publish the block's writes,
// and a fence and a barrier after it reads a counter let the block see those of the others.
__global__ void __launch_bounds__(THREADS, 4)
    merge_centers(double* panels, double* weights, int* births, int* nearest, double* bounds,
                  float* rounded, const double* origin, int n_positions, int n_features, int count,
                  int first_birth, int equal_weights, int* status, u64* counters, u64* keys,
                  int* positions, int* pairs, double* heights) {
  __shared__ int part;
  const Queue queue{panels, weights, births, nearest, bounds, rounded, origin, n_positions,
                    n_features};
  for (;;) {
    if (threadIdx.x == 0) {
      const u64 ticket = atomicAdd(counters + DRAWN, 1ULL), step = ticket / gridDim.x;
      while (*static_cast<volatile u64*>(counters + SETTLED) < step) __nanosleep(32);
      __threadfence();
      part = ticket % gridDim.x;
    }
    __syncthreads();
    if (status[DONE] == count) return;
    scan_part(queue, part, status, keys, positions);

    bool is_last = false;
    if (threadIdx.x == 0) {
      __threadfence();
      is_last = (atomicAdd(counters + REPORTED, 1ULL) + 1) % gridDim.x == 0;
      __threadfence();
    }
    if (!__syncthreads_or(is_last)) continue;
    settle(queue, first_birth, equal_weights, keys, positions, status, pairs, heights);
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(counters + SETTLED, 1ULL);
    }
  }
}
