// Sums by bin in shared memory, for tables that have only a few sums in each bin.
//
// codes: (n_members, n_features). A block takes one stretch and `group` consecutive features, a
// power of two. Neighbouring threads take neighbouring features of one member, and neighbouring
// blocks the same stretch, so each sector of the codes comes from memory once.
#pragma once
#include "stretches.cuh"

constexpr int SHARED_WORDS = 12288;  // 48 KiB, the most that every GPU gives a block unasked
constexpr int NARROW = 4;            // the width of such a table; its last column counts the rows

// Shared memory adds only 32 bits natively. A carry goes to the high word from whichever thread
// causes it, so the pair ends up with the same sum in any order.
__device__ __forceinline__ void add_in_halves(unsigned* low, unsigned* high, u64 value) {
  const unsigned low_part = value;
  unsigned high_part = value >> 32;
  if (low_part) high_part += atomicAdd(low, low_part) + low_part < low_part;
  if (high_part) atomicAdd(high, high_part);
}

__device__ __forceinline__ void add_to(i64* total, u64 value) {
  if (value) atomicAdd(reinterpret_cast<u64*>(total), value);
}

// The features of a table that one block takes. A slot is a feature's place in the table.
struct FeatureGroup {
  int first_slot, slot, first_member, members_at_once;
  i64 stretch;

  __device__ __forceinline__ FeatureGroup(int n_slots, int group) {
    const int n_groups = (n_slots + group - 1) / group;
    stretch = blockIdx.x / n_groups;
    first_slot = blockIdx.x % n_groups * group;
    slot = first_slot + threadIdx.x % group;
    first_member = threadIdx.x / group;
    members_at_once = THREADS / group;
  }
};

// Adds one stretch's rows to table, (n_slots, n_bins, NARROW). terms(position, row, sums) gives a
// row's first SUMS columns. If the group's bins outgrow shared memory, they are summed in place.
// `codes` points at the table's first feature. The whole block must call it.
template <int SUMS, typename Terms>
__device__ __forceinline__ void sum_by_bin(const Stretch& own, const FeatureGroup& features,
                                           const int* members, const int* codes, int n_rows,
                                           int n_features, int n_slots, int group, int n_bins,
                                           i64* table, Terms terms) {
  constexpr int WORDS = 2 * SUMS + 1, AHEAD = 4;
  __shared__ unsigned words[SHARED_WORDS];
  const int n_shared = i64(group) * n_bins * WORDS <= SHARED_WORDS ? group * n_bins : 0;
  for (int at = threadIdx.x; at < n_shared * WORDS; at += THREADS) words[at] = 0;
  __syncthreads();

  table += i64(features.first_slot) * n_bins * NARROW;
  const int first_bin = (features.slot - features.first_slot) * n_bins;
  const int end = features.slot < n_slots ? own.end : 0, step = features.members_at_once;
  for (int first = own.begin + features.first_member; first < end; first += AHEAD * step) {
    // Several rows are loaded before the first is added, to hide the memory's latency.
    int rows[AHEAD], bins[AHEAD];
    i64 sums[AHEAD][SUMS];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) rows[i] = members[lesser(first + i * step, end - 1)];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) {
      const int row = lesser(rows[i], n_rows - 1);
      bins[i] = first_bin + codes[i64(row) * n_features + features.slot];
      terms(lesser(first + i * step, end - 1), row, sums[i]);
    }
#pragma unroll
    for (int i = 0; i < AHEAD; ++i) {
      if (first + i * step >= end || rows[i] >= n_rows) continue;
      unsigned* pairs = words + (n_shared ? bins[i] * WORDS : 0);
#pragma unroll
      for (int column = 0; column < SUMS; ++column) {
        if (n_shared) add_in_halves(pairs + 2 * column, pairs + 2 * column + 1, sums[i][column]);
        else add_to(table + i64(bins[i]) * NARROW + column, sums[i][column]);
      }
      if (n_shared) atomicAdd(pairs + 2 * SUMS, 1u);
      else add_to(table + i64(bins[i]) * NARROW + NARROW - 1, 1);
    }
  }
  __syncthreads();

  for (int at = threadIdx.x; at < n_shared * NARROW; at += THREADS) {
    const unsigned* pairs = words + at / NARROW * WORDS;
    const int column = at % NARROW;
    if (column < SUMS) add_to(table + at, u64(pairs[2 * column + 1]) << 32 | pairs[2 * column]);
    if (column == NARROW - 1) add_to(table + at, pairs[2 * SUMS]);
  }
}
