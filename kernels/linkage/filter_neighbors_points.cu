// The integer filter for single points: each query's N_NEIGHBORS lowest bounds, with none stored.
//
// Queries and targets each come as fragments, and by position as layout.Codes, Ward's scalars, tags
// and cluster indices. Spare targets have NaN lengths. Results: (gridDim.y, n_queries,
// N_NEIGHBORS). A warp takes two layers of queries and every gridDim.y-th sheet of targets. It
// starts at the queries' own sheet, which gives the tightest limits. Ties go as in
// neighbor_lists.cuh.
#include "fragments.cuh"

constexpr int ROWS = 2;
// From sm_100, Ward's form would spill in the registers that three resident blocks leave it.
#if __CUDA_ARCH__ >= 1000
constexpr int WARD_BLOCKS = 2;
#else
constexpr int WARD_BLOCKS = 3;
#endif

template <bool IS_WARD>
__global__ void __launch_bounds__(THREADS, IS_WARD ? WARD_BLOCKS : 3) filter_points(
    const int* query_words, const float* query_scales, const float* query_lengths,
    const float* query_scalars, const int* query_tags, const int* queries, const int* words,
    const float* scales, const float* lengths, const float* scalars, const int* tags,
    const int* targets, const float* cutoffs, const int* positions, int first_warp, int n_queries,
    int n_sheets, int n_steps, float* values, int* indices) {
  __shared__ NeighborLists<float, THREADS> lists;
  const i64 first = (first_warp + warp_index()) * WARP, query = first + lane_index();
  if (first >= n_queries) return;
  const int first_list = threadIdx.x - lane_index();
  lists.clear(threadIdx.x, query < n_queries ? cutoffs[query] : -1.0f, queries[query]);
  __syncwarp();

  // A pair passes if scale * scale * product - length + limit * scalar is at least the threshold.
  float own_scales[2 * ROWS], limits[2 * ROWS], thresholds[2 * ROWS];
  auto refresh = [&](int row) {
    const int at = row / 2 * LAYER + own_row(row % 2);
    limits[row] = useful_limit(lists, first_list + at);
    const float reach = IS_WARD ? limits[row] * query_scalars[first + at] : limits[row];
    thresholds[row] = query_lengths[first + at] - reach;
  };
#pragma unroll
  for (int row = 0; row < 2 * ROWS; ++row) {
    own_scales[row] = query_scales[first + row / 2 * LAYER + own_row(row % 2)];
    refresh(row);
  }

  const int n_turns = (n_sheets - 1 - blockIdx.y) / gridDim.y + 1;
  auto following = [&](int sheet) {
    return sheet + gridDim.y < n_sheets ? sheet + gridDim.y : blockIdx.y;
  };
  int sheet = positions[first] / (SHEET * LAYER) / gridDim.y % n_turns * gridDim.y + blockIdx.y;
  const Fragment* rows = fragments_of(query_words, first / LAYER, n_steps);
  const Fragment* columns = fragments_of(words, i64(sheet) * SHEET, n_steps);
  Pipeline<ROWS> pipeline;
  pipeline.load(rows, columns);

#pragma unroll 1
  for (int turn = 0; turn < n_turns; ++turn, sheet = following(sheet)) {
    const Fragment* next = fragments_of(words, i64(following(sheet)) * SHEET, n_steps);
    Products sums[ROWS][SHEET];
    pipeline.multiply(rows, columns, rows, next, n_steps, sums);
    columns = next;
#pragma unroll
    for (int across = 0; across < SHEET; ++across) {
      const i64 layer = i64(sheet) * SHEET + across;
      const Columns<float> scale(scales, layer), length(lengths, layer), scalar(scalars, layer);
      auto nearness = [&](int row, int j) {
        const float scaled = product(sums[row / 2][across], row % 2, j) * scale[j];
        return fmaf(scaled, own_scales[row], -length[j]);
      };
      auto passes = [&](int row, int j) {
        const float near = nearness(row, j);
        return (IS_WARD ? fmaf(limits[row], scalar[j], near) : near) >= thresholds[row];
      };
      bool any = false;
#pragma unroll
      for (int at = 0; at < 8 * ROWS; ++at) any |= passes(at / 4, at % 4);
      if (!__ballot_sync(ALL_LANES, any)) continue;

      // The four lanes that share some rows take turns with their lists.
      const Columns<int> tag(tags, layer), target(targets, layer);
#pragma unroll 1
      for (int quarter = 0; quarter < 4; ++quarter) {
        if (any && lane_index() % 4 == quarter) {
#pragma unroll
          for (int at = 0; at < 8 * ROWS; ++at) {
            const int row = at / 4, j = at % 4, own = row / 2 * LAYER + own_row(row % 2);
            if (!passes(row, j) || tag[j] == query_tags[first + own]) continue;
            float value = query_lengths[first + own] - nearness(row, j);
            if (IS_WARD) value /= query_scalars[first + own] + scalar[j];
            lists.offer(first_list + own, value, unsigned(target[j] ^ queries[first + own]));
          }
        }
        __syncwarp();
      }
#pragma unroll
      for (int row = 0; row < 2 * ROWS; ++row) refresh(row);
    }
  }
  if (query < n_queries)
    lists.write(threadIdx.x, queries[query], i64(blockIdx.y) * n_queries + query, values, indices);
}
