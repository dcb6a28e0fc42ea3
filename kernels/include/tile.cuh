// The tile routine: TILE x TILE distances in the registers of one block.
//
// Thread t holds rows 8 (t / 16) to + 7 and columns 4 (t % 16) to + 3, so a row belongs to half a
// warp. Features pass through shared memory DEPTH at a time; three 16-byte loads from there feed 32
// accumulators.
#pragma once
#include "norms.cuh"

constexpr int OWN_ROWS = 8;
constexpr int OWN_COLUMNS = 4;
constexpr int ROW_LANES = TILE / OWN_COLUMNS;
constexpr int PITCH = TILE + 4;  // spreads a transposing store over all banks, and keeps alignment

__device__ __forceinline__ int first_own_row() { return threadIdx.x / ROW_LANES * OWN_ROWS; }
__device__ __forceinline__ int first_own_column() { return threadIdx.x % ROW_LANES * OWN_COLUMNS; }

template <typename T>
struct alignas(16) Quad {
  T at[4];
};

template <typename T>
__device__ __forceinline__ Quad<T> quad(const T* first) {
  return *reinterpret_cast<const Quad<T>*>(first);
}

template <typename T>
struct alignas(16) Operands {
  static constexpr int DEPTH = 128 / sizeof(T);
  T rows[DEPTH][PITCH];
  T columns[DEPTH][PITCH];
};

// TILE points as `pack` lays them out.
template <typename T>
struct Panel {
  const T* data;

  __device__ __forceinline__ Panel(const T* panels, int index, int n_features)
      : data(panels + i64(index) * (n_features + 1) * TILE) {}

  __device__ __forceinline__ const T* feature(int index) const { return data + i64(index) * TILE; }

  __device__ __forceinline__ void stage(T (*out)[PITCH], int first, int count) const {
    const T* source = feature(first);
    for (int at = 4 * threadIdx.x; at < count * TILE; at += 4 * THREADS)
      *reinterpret_cast<Quad<T>*>(&out[at / TILE][at % TILE]) = quad(source + at);
  }
};

// TILE rows of a row-major matrix. Lanes past its end repeat the last row.
template <typename S>
struct MatrixRows {
  const S* data;
  int first_row, n_rows, n_features;

  // A warp reads eight features, a whole sector, of each of four rows.
  template <typename T>
  __device__ __forceinline__ void stage(T (*out)[PITCH], int first, int count) const {
    for (int lane = threadIdx.x / 8; lane < TILE; lane += THREADS / 8) {
      const S* row = data + i64(lesser(first_row + lane, n_rows - 1)) * n_features + first;
      for (int feature = threadIdx.x % 8; feature < count; feature += 8) {
        if constexpr (sizeof(T) > sizeof(S)) out[feature][lane] = widen(row[feature]);
        else out[feature][lane] = T(row[feature]);
      }
    }
  }
};

template <typename Visit>
__device__ __forceinline__ void for_own_entries(Visit visit) {
#pragma unroll
  for (int i = 0; i < OWN_ROWS; ++i)
#pragma unroll
    for (int j = 0; j < OWN_COLUMNS; ++j) visit(i, j);
}

// Calls step(i, j, row's value, column's value) for each feature and each of the thread's entries,
// and after_stage() after each DEPTH features and the last.
template <typename T, typename Rows, typename Columns, typename Step, typename AfterStage>
__device__ __forceinline__ void sweep_features(Operands<T>& shared, const Rows& rows,
                                               const Columns& columns, int n_features, Step step,
                                               AfterStage after_stage) {
  for (int first = 0; first < n_features; first += Operands<T>::DEPTH) {
    const int count = lesser(int(Operands<T>::DEPTH), n_features - first);
    __syncthreads();
    rows.stage(shared.rows, first, count);
    columns.stage(shared.columns, first, count);
    __syncthreads();
#pragma unroll 4
    for (int feature = 0; feature < count; ++feature) {
      const T* own = &shared.rows[feature][first_own_row()];
      const Quad<T> a[2] = {quad(own), quad(own + 4)};
      const Quad<T> b = quad(&shared.columns[feature][first_own_column()]);
      for_own_entries([&](int i, int j) { step(i, j, a[i / 4].at[i % 4], b.at[j]); });
    }
    after_stage();
  }
}

template <typename T>
using OwnValues = T[OWN_ROWS][OWN_COLUMNS];

// Folds the features into each entry, from zero, by add(total, i, j, row's value, column's value).
//
// A plain sum of n equal terms can be off by n roundings. A COMPENSATED one adds each stage up
// apart, and starts the next with what rounding kept out of the total (Kahan). It is within
// DEPTH + 2 roundings at any width, and takes twice the registers.
template <bool COMPENSATED, typename T, typename Rows, typename Columns, typename Add>
__device__ __forceinline__ void fold_tile(Operands<T>& shared, const Rows& rows,
                                          const Columns& columns, int n_features,
                                          OwnValues<T>& totals, Add add) {
  OwnValues<T> stage = {};
  OwnValues<T>& running = COMPENSATED ? stage : totals;
  for_own_entries([&](int i, int j) { totals[i][j] = 0; });
  auto step = [&](int i, int j, T a, T b) { running[i][j] = add(running[i][j], i, j, a, b); };
  sweep_features(shared, rows, columns, n_features, step, [&] {
    if constexpr (COMPENSATED) {
      for_own_entries([&](int i, int j) {
        const T total = totals[i][j] + stage[i][j];
        // With fmax, a total that has overflowed stays infinite and does not become NaN.
        stage[i][j] = fmax(stage[i][j] - (total - totals[i][j]), T(-0x1p127));
        totals[i][j] = total;
      });
    }
  });
}

// The whole block must call it. It opens with a barrier, but does not close with one.
template <int NORM, bool COMPENSATED = false, typename T, typename Rows, typename Columns>
__device__ __forceinline__ void distance_tile(Operands<T>& shared, const Rows& rows,
                                              const Columns& columns, int n_features, T p,
                                              OwnValues<T>& values) {
  fold_tile<COMPENSATED && (NORM == SQUARES || NORM == CITYBLOCK)>(
      shared, rows, columns, n_features, values,
      [](T total, int, int, T a, T b) { return add_feature<NORM>(total, a, b); });
  if constexpr (NORM == EXPANDED) {
    const T* own = rows.feature(n_features) + first_own_row();
    const Quad<T> a[2] = {quad(own), quad(own + 4)};
    const Quad<T> b = quad(columns.feature(n_features) + first_own_column());
    for_own_entries([&](int i, int j) {
      values[i][j] = fmax(fma(T(-2), values[i][j], a[i / 4].at[i % 4] + b.at[j]), T(0));
    });
  } else if constexpr (NORM == ARC) {
    for_own_entries([&](int i, int j) { values[i][j] = T(arc_over(values[i][j])); });
  } else if constexpr (NORM == MINKOWSKI) {
    OwnValues<T> totals;
    auto add_power = [&](T total, int i, int j, T a, T b) {
      return total + power_of_ratio(T(fabs(a - b)), values[i][j], p);
    };
    fold_tile<COMPENSATED>(shared, rows, columns, n_features, totals, add_power);
    for_own_entries(
        [&](int i, int j) { values[i][j] *= power_of_ratio(totals[i][j], T(1), 1 / p); });
  }
}
