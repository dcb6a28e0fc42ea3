// The float64 MEAN or MAX distance of clusters a[i] and b[i] for each i, from their points.
//
// rows, offsets, shares: layout.Members. The point pairs of pair i are shared out among the tasks
// task_ends[i - 1]..task_ends[i] - 1, a warp each, so that large clusters spread over the device.
// A second kernel folds the tasks in order.
#include "norms.cuh"

template <typename T>
__global__ void __launch_bounds__(THREADS, 4)
    group_distance_parts(const T* points, const int* rows, const int* offsets, const double* shares,
                         const int* a, const int* b, const i64* task_ends, int n_pairs,
                         int n_features, int norm, double p, int link, double* parts) {
  const i64 task = warp_index();
  if (task >= task_ends[n_pairs - 1]) return;
  const int pair = count_at_most(task_ends, n_pairs, task);
  const i64 first_task = pair ? task_ends[pair - 1] : 0, n_tasks = task_ends[pair] - first_task;
  const int first_a = offsets[a[pair]], size_a = offsets[a[pair] + 1] - first_a;
  const int first_b = offsets[b[pair]], size_b = offsets[b[pair] + 1] - first_b;

  double total = 0;
  const i64 start = (task - first_task) * WARP + lane_index();
  for (i64 at = start; at < i64(size_a) * size_b; at += n_tasks * WARP) {
    const i64 x = rows[first_a + at / size_b], y = rows[first_b + at % size_b];
    const double value =
        point_distance<1>(points + x * n_features, points + y * n_features, n_features, norm, p);
    if (link == MAX) total = greater(total, value);
    else total += shares[x] * shares[y] * (norm == SQUARES ? sqrt(value) : value);
  }
  total = link == MAX ? across_lanes(total, Greatest()) : across_lanes(total, Sum());
  if (lane_index() == 0) parts[task] = total;
}

__global__ void __launch_bounds__(THREADS)
    fold_group_parts(const double* parts, const i64* task_ends, int n_pairs, int link,
                     double* out) {
  const i64 pair = thread_index();
  if (pair >= n_pairs) return;
  double total = 0;
  for (i64 task = pair ? task_ends[pair - 1] : 0; task < task_ends[pair]; ++task)
    total = link == MAX ? greater(total, parts[task]) : total + parts[task];
  out[pair] = total;
}
