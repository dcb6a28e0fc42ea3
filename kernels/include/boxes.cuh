// Bounding boxes of cluster means, which let a search skip targets.
//
// Boxes 0..n_blocks-1 are the blocks'. Each later one spans a stretch of THREADS blocks.
#pragma once
#include "norms.cuh"

constexpr int MIXED = -1;

template <typename T>
struct Boxes {
  const T* lower;    // (n_features, count)
  const T* upper;
  const T* scalars;  // the scalar that gives the least distance
  const int* tags;   // the tag of all the clusters inside, or MIXED
  int count;

  // The least tile value between a mean, whose features lie TILE apart, and any in the box.
  template <int NORM>
  __device__ __forceinline__ T gap(const T* mean, int box, int n_features) const {
    T total = 0;
    for (int feature = 0; feature < n_features; ++feature) {
      const T value = mean[i64(feature) * TILE];
      const i64 at = i64(feature) * count + box;
      const T inside = fmin(fmax(value, lower[at]), upper[at]);
      total = add_feature<NORM == EXPANDED ? SQUARES : NORM>(total, value, inside);
    }
    return NORM == ARC ? sqrt(total) : total;  // no arc is below its chord
  }
};
