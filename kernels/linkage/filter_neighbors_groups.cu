// The integer filter for clusters of several points: bounds on their MEAN or MAX distances.
//
// Queries and targets each come as tiled/stacks.py lays them out: fragments, and by point their
// layout.Codes and shares; by lane of a stack, their spreads, tags and cluster indices. `ends` has
// the stack that each layer of targets completes, and `alone` the cluster that fills it; else both
// are -1. Results: (gridDim.y, n_queries, N_NEIGHBORS).
//
// A warp takes one stack of queries, and the layers of targets from slices[blockIdx.y] up to the
// next. A lane keeps the same pairs of clusters from layer to layer, so it folds them in its
// registers, in a fixed order. Only a cluster that spreads over lanes needs a shuffle, once for
// each pair of stacks. Ties go as in neighbor_lists.cuh.
#include "fragments.cuh"

template <bool IS_MEAN>
__device__ __forceinline__ float fold(float total, float value, float share) {
  return IS_MEAN ? fmaf(value, share, total) : fmaxf(total, value);
}

// Leaves the total of each pair of clusters in the first row and column that those have.
template <bool IS_MEAN>
__device__ __forceinline__ void fold_spreads(float (&totals)[2][4], const int (&row_spreads)[2],
                                             const Columns<int>& spreads) {
  auto add = [](float& total, float other, bool is_same_cluster) {
    if (is_same_cluster) total = fold<IS_MEAN>(total, other, 1);
  };
#pragma unroll
  for (int i = 0; i < 2; ++i) {
#pragma unroll
    for (int j = 0; j < 4; j += 2) {
      add(totals[i][j], totals[i][j + 1], spreads[j] > 1);
      add(totals[i][j], __shfl_xor_sync(ALL_LANES, totals[i][j], 1), spreads[j] > 2);
      add(totals[i][j], __shfl_xor_sync(ALL_LANES, totals[i][j], 2), spreads[j] > 4);
    }
    add(totals[i][0], totals[i][2], spreads[0] > 8);
  }
#pragma unroll
  for (int j = 0; j < 4; ++j) {
#pragma unroll
    for (int at = 0; at < 6; ++at) {
      const int i = at / 3, step = 1 << at % 3;
      add(totals[i][j], __shfl_xor_sync(ALL_LANES, totals[i][j], 4 * step), row_spreads[i] > step);
    }
    add(totals[0][j], totals[1][j], row_spreads[0] > 8);
  }
}

__device__ __forceinline__ bool is_first_lane(int lane, int spread) {
  return spread > 0 && (lane & (spread - 1)) == 0;
}

template <bool IS_MEAN>
__global__ void __launch_bounds__(THREADS, 2) filter_groups(
    const int* query_words, const float* query_scales, const float* query_lengths,
    const float* query_shares, const int* query_spreads, const int* query_tags, const int* queries,
    const int* words, const float* scales, const float* lengths, const float* shares,
    const int* spreads, const int* tags, const int* targets, const int* first_layer,
    const int* outputs, const float* cutoffs, const int* ends, const int* alone, const int* slices,
    int first_warp, int n_stacks, int n_queries, int n_steps, float* values, int* indices) {
  __shared__ NeighborLists<float, WARPS * LAYER> lists;
  const i64 stack = first_warp + warp_index(), first = stack * LAYER;
  if (stack >= n_stacks) return;
  const int first_list = threadIdx.x / WARP * LAYER, lane = lane_index();
  const bool has_list = lane < LAYER && is_first_lane(lane, query_spreads[first + lane]);
  if (lane < LAYER) {
    const float cutoff = has_list ? cutoffs[outputs[first + lane]] : -1.0f;
    lists.clear(first_list + lane, cutoff, queries[first + lane]);
  }
  __syncwarp();
  const int row_spreads[2] = {query_spreads[first + own_row(0)], query_spreads[first + own_row(1)]};
  const bool rows_spread = query_spreads[first] > 1;

  const int top = first_layer[stack], bottom = first_layer[stack + 1];
  const int begin = slices[blockIdx.y], end = slices[blockIdx.y + 1];
  Pipeline<1> pipeline;
  pipeline.load(fragments_of(query_words, top, n_steps),
                fragments_of(words, begin / SHEET * SHEET, n_steps));
  float totals[2][4] = {};

#pragma unroll 1
  for (int sheet = begin / SHEET * SHEET; sheet < end; sheet += SHEET) {
    // A cluster that has a stack to itself need not meet itself, which would be dear.
    if (alone[sheet] == queries[first] && alone[sheet + SHEET] == queries[first]) {
      pipeline.load(fragments_of(query_words, top, n_steps),
                    fragments_of(words, sheet + SHEET, n_steps));
      continue;
    }
    float folded[SHEET][2][4] = {}, scale[SHEET][4], length[SHEET][4];
#pragma unroll
    for (int across = 0; across < SHEET; ++across) {
      const Columns<float> own_scales(scales, sheet + across), own_lengths(lengths, sheet + across);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        scale[across][j] = own_scales[j];
        length[across][j] = own_lengths[j];
      }
    }
    const Fragment* columns = fragments_of(words, sheet, n_steps);
#pragma unroll 1
    for (int layer = top; layer < bottom; ++layer) {
      // The targets end with a spare sheet, so there is always a next one to load.
      const bool is_last = layer + 1 == bottom;
      Products sums[1][SHEET];
      pipeline.multiply(fragments_of(query_words, layer, n_steps), columns,
                        fragments_of(query_words, is_last ? top : layer + 1, n_steps),
                        columns + (is_last ? n_steps * SHEET * WARP : 0), n_steps, sums);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const i64 point = i64(layer) * LAYER + own_row(i);
        const float own_scale = -query_scales[point], own_length = query_lengths[point];
        const float own_share = query_shares[point];
#pragma unroll
        for (int at = 0; at < 4 * SHEET; ++at) {
          const int across = at / 4, j = at % 4;
          const float scaled = product(sums[0][across], i, j) * scale[across][j];
          float bound = fmaf(scaled, own_scale, own_length + length[across][j]);
          if (IS_MEAN) bound = quick_root(fmaxf(bound, 0.0f));
          folded[across][i][j] = fold<IS_MEAN>(folded[across][i][j], bound, own_share);
        }
      }
    }

#pragma unroll
    for (int across = 0; across < SHEET; ++across) {
      const int layer = sheet + across, completed = ends[layer];
      if (layer < begin || layer >= end) continue;
      const Columns<float> share(shares, layer);
#pragma unroll
      for (int at = 0; at < 8; ++at) {
        float& total = totals[at / 4][at % 4];
        total = fold<IS_MEAN>(total, folded[across][at / 4][at % 4], share[at % 4]);
      }
      if (completed < 0) continue;

      const Columns<int> spread(spreads, completed);
      if (rows_spread || spreads[i64(completed) * LAYER] > 1)
        fold_spreads<IS_MEAN>(totals, row_spreads, spread);
      unsigned hits = 0;
#pragma unroll
      for (int at = 0; at < 8; ++at) {
        const bool is_near =
            totals[at / 4][at % 4] <= useful_limit(lists, first_list + own_row(at / 4));
        hits |= unsigned(is_near && is_first_lane(own_column(at % 4), spread[at % 4])) << at;
      }
      in_turn(hits != 0, [&] {
        const Columns<int> tag(tags, completed), target(targets, completed);
#pragma unroll
        for (int at = 0; at < 8; ++at) {
          const int row = own_row(at / 4), j = at % 4;
          if (hits >> at & 1 && tag[j] != query_tags[first + row])
            lists.offer(first_list + row, totals[at / 4][j],
                        unsigned(target[j] ^ queries[first + row]));
        }
      });
#pragma unroll
      for (int at = 0; at < 8; ++at) totals[at / 4][at % 4] = 0;
    }
  }
  if (has_list) {
    const i64 row = i64(blockIdx.y) * n_queries + outputs[first + lane];
    lists.write(first_list + lane, queries[first + lane], row, values, indices);
  }
}
