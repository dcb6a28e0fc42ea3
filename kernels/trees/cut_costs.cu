// The steps and jumps of separating_cuts.cu, where a row pays for the cheapest centre on its side.
//
// A row pays more than its least cost only while the cut lies between it and its cheapest centre.
// So it goes through the node's centres from the cheapest up, and notes each one that lies nearer
// to its own side than all before, until one lies beyond it. That takes a few centres out of k.
// values, ranking: (n_rows, k). codes: (n_rows + k, n_features).
#include "separating_cuts.cuh"

constexpr int SHARED_CENTERS = 96;

// A thread for each row and centre counts the centres that come before it.
__global__ void __launch_bounds__(THREADS)
    rank_centers(const double* values, i64 n_values, int k, int* ranking) {
  const i64 at = thread_index();
  if (at >= n_values) return;
  const int center = at % k;
  const double* costs = values + (at - center);
  const double own = costs[center];
  int rank = 0;
#pragma unroll 4
  for (int other = 0; other < k; ++other)
    rank += other < center ? costs[other] <= own : costs[other] < own;
  ranking[at - center + rank] = center;
}

// places: (k,), each centre's position among the members, or -1. A thread for each open centre.
__global__ void __launch_bounds__(THREADS)
    place_centers(const int* positions, int n_positions, const int* members, int n_rows,
                  int* places) {
  const i64 at = thread_index();
  if (at < n_positions) places[members[positions[at]] - n_rows] = positions[at];
}

// The ranges are the nodes. A block takes one stretch and 32 slots (blockIdx.y), a warp a row at a
// time, and a lane one slot. steps: (positions, n_slots), from the first position of the first
// node. jumps: (n_slots, k) and uncut: (n_nodes,), the sum of the least costs, both zero at first.
__global__ void __launch_bounds__(THREADS, 8)
    cost_steps(const int* ranges, int n_ranges, int span, const int* nodes, const int* members,
               const int* places, const int* codes, const int* ranking, const double* values,
               const double* weights, int weight_step, const double* scales, const double* ceilings,
               int n_rows, int k, int n_features, int first_feature, int n_slots, i64* steps,
               i64* jumps, i64* uncut) {
  __shared__ unsigned halves[2][SHARED_CENTERS][WARP];
  const Stretch own(ranges, n_ranges, span, blockIdx.x);
  const int n_centers = nodes[3 * own.range + 1], first_center = own.range_end - n_centers;
  const int n_shared = n_centers <= SHARED_CENTERS && k <= 1 << 24 ? n_centers : 0;
  const int lane = lane_index(), warp = threadIdx.x / WARP;
  const bool has_slot = blockIdx.y * WARP + lane < n_slots;
  const int slot = has_slot ? blockIdx.y * WARP + lane : blockIdx.y * WARP;
  const int* center_codes = codes + i64(n_rows) * n_features + first_feature + slot;
  jumps += i64(slot) * k;
  for (int at = warp; at < n_shared; at += WARPS) halves[0][at][lane] = halves[1][at][lane] = 0;
  __syncthreads();

  int lowest = GONE, highest = -1;
  for (int at = first_center; at < own.range_end; ++at) {
    const int code = center_codes[i64(members[at] - n_rows) * n_features];
    lowest = lesser(lowest, code), highest = greater(highest, code);
  }
  const double scale = scales[own.range], ceiling = ceilings[own.range];
  i64 total = 0;
  const int end = lesser(own.end, first_center);
  for (int position = own.begin + warp; position < end; position += WARPS) {
    const i64 row = members[position];
    const int code = codes[row * n_features + first_feature + slot];
    const double factor = weights[row * weight_step] * scale;
    // Codes are multiplied by `side`, so that the cheapest centre always lies above the row.
    int side = 0, stop = 0, noted_code = 0, noted = 0;
    i64 least = 0, paid = 0;
    bool is_done = false;
    for (int first = 0; first < k && !is_done; first += WARP) {
      const int center = ranking[row * k + lesser(first + lane, k - 1)];
      const int place = places[center] - first_center;
      const bool is_own = first + lane < k && unsigned(place) < unsigned(n_centers);
      const i64 term = is_own ? fixed_point(values[row * k + center] * factor, ceiling) : 0;
      // Where the jumps are in shared memory, one word carries both of a centre's numbers.
      const int numbers = n_shared ? center | (place & 127) << 24 : center;
      for (unsigned left = __ballot_sync(ALL_LANES, is_own); left && !is_done; left &= left - 1) {
        const int source = __ffs(left) - 1, next = __shfl_sync(ALL_LANES, numbers, source);
        const i64 cost = __shfl_sync(ALL_LANES, term, source);
        const int next_code = center_codes[i64(n_shared ? next & 0xffffff : next) * n_features];
        if (!side) {
          side = next_code > code ? 1 : -1;
          stop = has_slot ? side * lesser(greater(code, lowest), highest) : GONE;
          least = paid = cost, noted = next, noted_code = side * next_code;
        } else if (noted_code > stop && side * next_code < noted_code) {
          const i64 jump = side > 0 ? paid - cost : cost - paid;
          const int at = noted >> 24;
          if (n_shared) add_in_halves(&halves[0][at][lane], &halves[1][at][lane], jump);
          else add_to(jumps + noted, jump);
          paid = cost, noted = next, noted_code = side * next_code;
        }
        is_done = !__ballot_sync(ALL_LANES, noted_code > stop);
      }
    }
    if (has_slot) steps[i64(position - ranges[0]) * n_slots + slot] = side * (paid - least);
    total += least;
  }
  if (blockIdx.y == 0 && lane == 0) add_to(uncut + own.range, total);
  __syncthreads();
  for (int at = warp; at < n_shared; at += WARPS)
    add_to(jumps + members[first_center + at] - n_rows,
           u64(halves[1][at][lane]) << 32 | halves[0][at][lane]);
}
