// The steps and jumps of separating_cuts.cu for mistakes. A row below its centre adds its weight
// when the cut passes it, a row above takes it away, and a centre's jump is its balance.
//
// codes: (n_rows + k, n_features). A row's weight is weights[row * weight_step].
// by_cluster: (n_features, k, 1 + 2 * n_bins), each cluster's balance, and then its number of rows
// and its weight in each bin. Equal weights are not summed, since the counts give them.
#include "separating_cuts.cuh"

struct MistakeSteps {
  const int *codes, *labels;
  const i64* weights;
  int weight_step, n_rows, n_features;

  __device__ __forceinline__ i64 operator()(i64 row, int feature) const {
    const int code = codes[row * n_features + feature];
    const int center_code = codes[(i64(n_rows) + labels[row]) * n_features + feature];
    return weights[row * weight_step] * (int(code < center_code) - int(code > center_code));
  }
};

// A thread for each member and slot. steps: (n_members, n_slots).
__global__ void __launch_bounds__(THREADS)
    mistake_steps(const int* members, int n_members, int first_feature, int n_slots,
                  const int* codes, const int* labels, const i64* weights, int weight_step,
                  int n_rows, int n_features, i64* steps) {
  const MistakeSteps step{codes, labels, weights, weight_step, n_rows, n_features};
  const i64 at = thread_index();
  if (at >= i64(n_members) * n_slots) return;
  const int member = members[at / n_slots];
  steps[at] = member < n_rows ? step(member, first_feature + at % n_slots) : 0;
}

// The steps of a window alone, mapped as window_steps is.
__global__ void __launch_bounds__(THREADS)
    window_mistakes(const int* ranges, int n_ranges, int span, const i64* places,
                    const int* positions, const int* members, int first_feature, int n_slots,
                    int n_bins, const int* codes, const int* labels, const i64* weights,
                    int weight_step, int n_rows, int n_features, i64* out) {
  const MistakeSteps step{codes, labels, weights, weight_step, n_rows, n_features};
  const Stretch own(ranges, n_ranges, span, warp_index());
  const int feature = first_feature + places[own.range] / n_bins % n_slots;
  for (int at = own.begin + lane_index(); at < own.end; at += WARP)
    out[at] = step(members[positions[at]], feature);
}

// A thread for each of the listed rows and each feature. The sums are too many for shared memory.
__global__ void __launch_bounds__(THREADS)
    count_by_cluster(const int* rows, int n_listed, const int* codes, const int* labels,
                     const i64* weights, int weight_step, int n_features, int k, int n_bins,
                     i64* by_cluster) {
  const i64 at = thread_index();
  if (at >= i64(n_listed) * n_features) return;
  const i64 row = rows[at / n_features], feature = at % n_features;
  i64* counts = by_cluster + (feature * k + labels[row]) * (1 + 2 * n_bins) + 1;
  const int code = codes[row * n_features + feature];
  add_to(counts + code, 1);
  if (weight_step) add_to(counts + n_bins + code, weights[row]);
}

// Fills in the balances, and the sums of equal weights. A warp for each feature and cluster.
__global__ void __launch_bounds__(THREADS)
    balance_clusters(const int* codes, const i64* weights, int weight_step, int n_rows,
                     int n_features, int k, int n_bins, i64* by_cluster) {
  const i64 task = warp_index();
  if (task >= i64(n_features) * k) return;
  i64* counts = by_cluster + task * (1 + 2 * n_bins) + 1;
  const int center_code = codes[(n_rows + task % k) * n_features + task / k];
  i64 balance = 0;
  for (int code = lane_index(); code < n_bins; code += WARP) {
    if (!weight_step) counts[n_bins + code] = counts[code] * weights[0];
    balance += counts[n_bins + code] * (int(code > center_code) - int(code < center_code));
  }
  balance = across_lanes(balance, Sum());
  if (lane_index() == 0) counts[-1] = balance;
}

// Builds the table from the sums of each node's clusters. A thread for each node, slot and bin.
// ends: (n_nodes,), where each node's members end.
__global__ void __launch_bounds__(THREADS)
    steps_of_clusters(const int* nodes, const int* ends, int n_nodes, const int* members,
                      const int* codes, int n_rows, int n_features, int first_feature, int n_slots,
                      int k, int n_bins, const i64* by_cluster, i64* table) {
  const i64 bin = thread_index();
  if (bin >= i64(n_nodes) * n_slots * n_bins) return;
  const int node = bin / n_bins / n_slots, code = bin % n_bins;
  const i64 feature = first_feature + bin / n_bins % n_slots;
  i64 rise = 0, fall = 0, n_centers = 0, count = 0;
#pragma unroll 4
  for (int at = ends[node] - nodes[3 * node + 1]; at < ends[node]; ++at) {
    const i64* counts = by_cluster + (feature * k + members[at] - n_rows) * (1 + 2 * n_bins) + 1;
    const int center_code = codes[i64(members[at]) * n_features + feature];
    const i64 weight = counts[code == center_code ? -1 : n_bins + code];
    const i64 change = code > center_code ? -weight : weight;
    rise += greater(change, 0LL), fall += lesser(change, 0LL);
    n_centers += code == center_code, count += counts[code];
  }
  i64* sums = table + bin * NARROW;
  sums[RISE] = rise, sums[FALL] = fall, sums[N_CENTERS] = n_centers, sums[COUNT] = count;
}
