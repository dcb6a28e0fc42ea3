// Exact products of int8 codes on the tensor cores, by mma.sync, and the lists that they feed.
//
// A layer is 16 points, a sheet is 4 layers, and a step is 32 features. Lane 4 g + t holds words
// 2 t and 2 t + 1 of points g and g + 8, so one 16-byte load gives its part of a layer. Any order
// of the features will do, as long as rows and columns share it. Columns have both words of point g
// first, and rows have the first word of both points first: the instruction's own register orders.
// Of the products of two layers, that lane gets rows g and g + 8, and columns 2 t, 2 t + 1, 2 t + 8
// and 2 t + 9.
//
// Operands go straight from global memory to registers, a step ahead of the arithmetic. So warps
// share nothing but the cache, and need no barrier.
#pragma once
#include "neighbor_lists.cuh"

constexpr int LAYER = 16;
constexpr int SHEET = 4;

struct alignas(16) Fragment {
  int at[4];
};

// These two are the PTX instructions. The emulator has its own forms of them.
#ifdef __CUDA_ARCH__
__device__ __forceinline__ void mma_m8n8k16(int& c0, int& c1, int a, int b) {
  asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+r"(c0), "+r"(c1)
      : "r"(a), "r"(b));
}

#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ void mma_m16n8k32(int (&c)[4], int a0, int a1, int a2, int a3, int b0,
                                             int b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}
#endif

// This is within two roundings, and takes one instruction where sqrt takes eight.
__device__ __forceinline__ float quick_root(float value) {
  float root;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(value));
  return root;
}
#endif

// One lane's products of two layers: [half of the columns][2 * half of the rows + odd column].
using Products = int[2][4];

__device__ __forceinline__ void add_products(Products& sums, const Fragment& rows,
                                             const Fragment& columns) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int *a = rows.at, *b = columns.at + 2 * half;
#if __CUDA_ARCH__ >= 800 || EMULATED_ARCH >= 800
    mma_m16n8k32(sums[half], a[0], a[1], a[2], a[3], b[0], b[1]);
#else
#pragma unroll
    for (int word = 0; word < 4; ++word)
      mma_m8n8k16(sums[half][word % 2 * 2], sums[half][word % 2 * 2 + 1], a[word], b[word / 2]);
#endif
  }
}

// These number a lane's two rows i and its four columns j within their layers.
__device__ __forceinline__ int own_row(int i) { return lane_index() / 4 + 8 * i; }
__device__ __forceinline__ int own_column(int j) {
  return lane_index() % 4 * 2 + j % 2 + j / 2 * 8;
}
__device__ __forceinline__ float product(const Products& sums, int i, int j) {
  return float(sums[j / 2][2 * i + j % 2]);
}

// A lane's four columns of one layer of some array.
template <typename T>
struct Columns {
  struct alignas(8) Pair {
    T at[2];
  } halves[2];

  __device__ __forceinline__ Columns(const T* values, i64 layer) {
    const Pair* own =
        reinterpret_cast<const Pair*>(values) + layer * (LAYER / 2) + lane_index() % 4;
    halves[0] = own[0];
    halves[1] = own[4];
  }

  __device__ __forceinline__ T operator[](int j) const { return halves[j / 2].at[j % 2]; }
};

// Returns this lane's part of the first step of a layer. The next layers of its sheet follow WARP
// fragments apart, and the next steps SHEET * WARP apart.
__device__ __forceinline__ const Fragment* fragments_of(const int* words, i64 layer, int n_steps) {
  const i64 first = (layer / SHEET * n_steps * SHEET + layer % SHEET) * WARP;
  return reinterpret_cast<const Fragment*>(words) + first + lane_index();
}

// Multiplies ROWS layers by a sheet, again and again. It holds the operands of the next step.
template <int ROWS>
struct Pipeline {
  Fragment rows[ROWS], columns[SHEET];

  __device__ __forceinline__ void load(const Fragment* from_rows, const Fragment* from_columns) {
#pragma unroll
    for (int layer = 0; layer < ROWS; ++layer) rows[layer] = from_rows[layer * WARP];
#pragma unroll
    for (int layer = 0; layer < SHEET; ++layer) columns[layer] = from_columns[layer * WARP];
  }

  __device__ __forceinline__ void add_to(Products (&sums)[ROWS][SHEET]) const {
#pragma unroll
    for (int down = 0; down < ROWS; ++down)
#pragma unroll
      for (int across = 0; across < SHEET; ++across)
        add_products(sums[down][across], rows[down], columns[across]);
  }

  // The first step must be loaded. Afterwards, that of the next product is on its way.
  __device__ __forceinline__ void multiply(const Fragment* own_rows, const Fragment* own_columns,
                                           const Fragment* next_rows, const Fragment* next_columns,
                                           int n_steps, Products (&sums)[ROWS][SHEET]) {
#pragma unroll
    for (int at = 0; at < ROWS * SHEET * 8; ++at)
      sums[at / (8 * SHEET)][at / 8 % SHEET][at / 4 % 2][at % 4] = 0;
    if (n_steps == 1) {
      add_to(sums);
    } else {
      // Two sets of operands take turns, so that a step's loads overlap the arithmetic before it.
      Pipeline other;
      int step = 0;
#pragma unroll 1
      for (; step + 1 < n_steps; step += 2) {
        const int odd = (step + 1) * SHEET * WARP,
                  even = lesser(step + 2, n_steps - 1) * SHEET * WARP;
        other.load(own_rows + odd, own_columns + odd);
        add_to(sums);
        load(own_rows + even, own_columns + even);
        other.add_to(sums);
      }
      if (step < n_steps) add_to(sums);
    }
    load(next_rows, next_columns);
  }
};

// A list whose bounds are all 0 can decide nothing, so it takes no more of our time.
template <int LISTS>
__device__ __forceinline__ float useful_limit(const NeighborLists<float, LISTS>& lists, int list) {
  return lists.limit(list) > 0 ? lists.limit(list) : -float(infinity());
}
