// The N_NEIGHBORS nearest targets of one query, sorted by distance and then by key. A key is the
// target's index XOR the query's position; an unfilled rank has the key of index -1.
#pragma once
#include "common.cuh"

// LISTS of them, interleaved so that a thread for each meets no bank conflicts.
template <typename T, int LISTS>
struct NeighborLists {
  T values[N_NEIGHBORS][LISTS];
  unsigned keys[N_NEIGHBORS][LISTS];

  __device__ __forceinline__ T limit(int list) const { return values[N_NEIGHBORS - 1][list]; }

  __device__ __forceinline__ void clear(int list, T cutoff, int position) {
    for (int rank = 0; rank < N_NEIGHBORS; ++rank) {
      values[rank][list] = cutoff;
      keys[rank][list] = ~unsigned(position);
    }
  }

  // One thread at a time for each list. Called from 32 places in a tile, hence not inlined.
  __device__ __noinline__ void offer(int list, T value, unsigned key) {
    for (int rank = N_NEIGHBORS - 1; rank >= 0; --rank) {
      const T held = values[rank][list];
      const unsigned held_key = keys[rank][list];
      if (held < value || (held == value && held_key < key)) return;
      if (rank < N_NEIGHBORS - 1) {
        values[rank + 1][list] = held;
        keys[rank + 1][list] = held_key;
      }
      values[rank][list] = value;
      keys[rank][list] = key;
    }
  }

  __device__ __forceinline__ void write(int list, int position, i64 row, T* out_values,
                                        int* out_indices) const {
    for (int rank = 0; rank < N_NEIGHBORS; ++rank) {
      out_values[row * N_NEIGHBORS + rank] = values[rank][list];
      out_indices[row * N_NEIGHBORS + rank] = int(keys[rank][list] ^ unsigned(position));
    }
  }
};

// Runs the action in each lane that asks, one lane after another. The whole warp must call it.
template <typename Action>
__device__ __forceinline__ void in_turn(bool asks, Action action) {
  unsigned waiting = __ballot_sync(ALL_LANES, asks);
  if (waiting) __syncwarp();
  for (; waiting; waiting &= waiting - 1) {
    if (lane_index() == __ffs(waiting) - 1) action();
    __syncwarp();
  }
}
