// The centres of a layout.CenterQueue, their rounded copy in float32, and what that copy can prove.
//
// The copy has the panels' shape and holds each centre less an origin. A distance that is reported
// is always the float64 one, summed in the order of the features.
#pragma once
#include "common.cuh"

// One place's coordinates, which lie TILE apart. Index n_features is the panel's spare row.
template <typename T>
struct Center {
  T* first;

  __device__ __forceinline__ Center(T* panels, int place, int n_features)
      : first(panels + i64(place / TILE) * (n_features + 1) * TILE + place % TILE) {}

  __device__ __forceinline__ T& operator[](int feature) const { return first[i64(feature) * TILE]; }
};

template <typename T>
__device__ __forceinline__ T squared_distance(Center<T> a, Center<T> b, int n_features) {
  T total = 0;
#pragma unroll 8
  for (int feature = 0; feature < n_features; ++feature) {
    const T difference = a[feature] - b[feature];
    total = fma(difference, difference, total);
  }
  return total;
}

// The same value, with the loads side by side. The whole block must call it, and gets the result.
__device__ __forceinline__ double squared_distance_by_block(Center<double> a, Center<double> b,
                                                            int n_features) {
  __shared__ double differences[THREADS], result;
  double total = 0;
  for (int first = 0; first < n_features; first += THREADS) {
    const int count = lesser(THREADS, n_features - first), feature = first + threadIdx.x;
    if (feature < n_features) differences[threadIdx.x] = a[feature] - b[feature];
    __syncthreads();
    if (threadIdx.x == 0) {
#pragma unroll 8
      for (int at = 0; at < count; ++at) total = fma(differences[at], differences[at], total);
      result = total;
    }
    __syncthreads();
  }
  return result;
}

// The whole warp must call it, and gets the result.
__device__ __forceinline__ float squared_length(Center<float> center, int n_features) {
  float total = 0;
  for (int feature = lane_index(); feature < n_features; feature += WARP)
    total = fma(center[feature], center[feature], total);
  return across_lanes(total, Sum());
}

// A centre whose float32 squared distance from the query is above this limit is farther, in float64
// too, than the one whose float32 squared distance is `least`. `length` is the query's squared one.
//
// With u = 2^-24, rounding moves a centre by at most u times its distance from the origin, which is
// at most the query's plus that between the two. So the gap between two distances from the query
// changes by at most 4 u times the query's length, and a few u of the distances. A far outlier thus
// blurs only its own searches. The sums change that gap by about (n_features + 2) u of the
// distances, and `growth` allows twice as much. Flushing to zero takes less than `flushed` from a
// sum. Where float32 overflows, the limit is infinite and rules nothing out.
__device__ __forceinline__ float close_call_limit(float least, float length, int n_features) {
  if (n_features > 1 << 22) return float(infinity());  // the errors would compound
  const float growth = 1 + (n_features + 16) * 0x1p-23f, flushed = n_features * 0x1p-124f;
  const float reach = growth * (sqrt(least + flushed) + growth * 0x1p-22f * sqrt(length));
  return fmin(reach * reach, float(infinity()));  // never NaN
}
