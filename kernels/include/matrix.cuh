// layout.ClusterMatrix: of two mirror entries, the one in the younger row is current.
#pragma once
#include "common.cuh"

__device__ __forceinline__ double current_entry(const double* values, const int* ages, int size,
                                                int a, int b) {
  return ages[a] < ages[b] ? values[i64(b) * size + a] : values[i64(a) * size + b];
}
