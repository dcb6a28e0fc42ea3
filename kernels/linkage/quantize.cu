// Rounds points to int8, each by its own step, and lays such codes out for the tensor cores.
#include "common.cuh"

constexpr double LEAST_LENGTH = 1e-15;  // as in backends/tiled/rounding.py

// integers: (n_rows, n_words) words of four, zero at first. found: (3, n_rows), for the steps and
// the squared lengths of what is kept and of what is lost. A warp for each row, and a lane for each
// word.
template <typename S>
__global__ void __launch_bounds__(THREADS)
    quantize(const S* points, const int* rows, const double* origin, int n_rows, int n_features,
             int n_words, int* integers, double* found) {
  const i64 row = warp_index();
  if (row >= n_rows) return;
  const S* point = points + i64(rows[row]) * n_features;
  double largest = 0, kept = 0, lost = 0;
  for (int feature = lane_index(); feature < n_features; feature += WARP)
    largest = greater(largest, fabs(widen(point[feature]) - origin[feature]));
  largest = across_lanes(largest, Greatest());
  const double step = largest / 127, inverse = largest > LEAST_LENGTH ? 1 / step : 0;
  for (int word = lane_index(); 4 * word < n_features; word += WARP) {
    unsigned bytes = 0;
    for (int feature = 4 * word; feature < lesser(4 * word + 4, n_features); ++feature) {
      const double value = widen(point[feature]) - origin[feature], rounded = rint(value * inverse);
      bytes |= (unsigned(int(rounded)) & 0xff) << 8 * (feature % 4);
      kept += rounded * step * (rounded * step);
      lost += (value - rounded * step) * (value - rounded * step);
    }
    integers[row * n_words + word] = int(bytes);
  }
  kept = across_lanes(kept, Sum());
  lost = across_lanes(lost, Sum());
  if (lane_index() == 0) {
    found[row] = step;
    found[i64(n_rows) + row] = kept;
    found[2 * i64(n_rows) + row] = lost;
  }
}

// rows: (n_layers, 16). fragments: (n_layers / 4, n_steps, 4, WARP, 4) words, as fragments.cuh
// reads them. A thread for each word that is written.
__global__ void __launch_bounds__(THREADS)
    gather_fragments(const int* words, const int* rows, i64 n_entries, int n_steps, int as_rows,
                     int* fragments) {
  const i64 at = thread_index();
  if (at >= n_entries) return;
  const int part = at % 4, lane = at / 4 % WARP, step = at / (16 * WARP) % n_steps;
  const i64 layer = at / (16 * WARP) / n_steps * 4 + at / (4 * WARP) % 4;
  const int half = as_rows ? part % 2 : part / 2, word = as_rows ? part / 2 : part % 2;
  const i64 row = rows[layer * 16 + lane / 4 + half * 8];
  fragments[at] = words[(row * n_steps + step) * 8 + lane % 4 * 2 + word];
}
