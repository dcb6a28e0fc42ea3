// The distance of two dense rows, two rows of bits or two sparse rows, as layout.RowSet has them.
#pragma once
#include "common.cuh"

// `apart` is the squared distance, and `both` the sum of the two rows' squared lengths.
__device__ __forceinline__ double from_squares(int formula, double divisor, double apart,
                                               double both) {
  if (formula == LENGTH) return sqrt(apart);
  if (formula == JACCARD) return 2 * apart / greater(both + apart, 1.0);
  return apart / (formula == DICE ? greater(both, 1.0) : divisor);
}

// One feature's part in a dense distance, or for BRAYCURTIS in its numerator.
__device__ __forceinline__ double dense_term(int formula, double a, double b) {
  if (formula == MISMATCHES) return a != b;
  return formula == CANBERRA && a != b ? fabs(a - b) / (fabs(a) + fabs(b)) : fabs(a - b);
}

// `size` is the sum of |a + b|, which only BRAYCURTIS reads.
__device__ __forceinline__ double from_terms(int formula, double total, double size,
                                             int n_features) {
  if (formula == MISMATCHES) return total / n_features;
  return formula == BRAYCURTIS && size > 0 ? total / size : total;
}

struct SparseRows {
  const i64* offsets;
  const int* indices;
  const double* values;
  const double* squares;
  int formula;
  double divisor;

  // Calls visit(x's value, y's value) for each column that either row has, in their order.
  template <typename Visit>
  __device__ __forceinline__ void for_columns(int x, int y, Visit visit) const {
    i64 i = offsets[x], j = offsets[y];
    const i64 i_end = offsets[x + 1], j_end = offsets[y + 1];
    while (i < i_end || j < j_end) {
      const int of_x = i < i_end ? indices[i] : GONE, of_y = j < j_end ? indices[j] : GONE;
      const double a = of_x <= of_y ? values[i++] : 0, b = of_y <= of_x ? values[j++] : 0;
      visit(a, b);
    }
  }

  __device__ __forceinline__ double from_product(int x, int y, double product) const {
    const double both = squares[x] + squares[y];
    double apart = both - 2 * product;
    if (apart < CLOSE_SHARE * both) {
      apart = 0;
      for_columns(x, y, [&](double a, double b) { apart = fma(a - b, a - b, apart); });
    }
    return from_squares(formula, divisor, apart, both);
  }
};
