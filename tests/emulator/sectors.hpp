// Marks the 32-byte sectors of device memory that a kernel touches. With -fsanitize=kernel-address,
// g++ calls one of these functions before each load and store.
#include <stddef.h>

struct WatchedArray {
  size_t start, size;
  char* is_touched;  // by sector
};

static const WatchedArray* watched;
static int n_watched;

#define UNWATCHED extern "C" __attribute__((no_sanitize("kernel-address", "undefined")))

UNWATCHED __attribute__((visibility("default"))) void watch(const WatchedArray* arrays, int count) {
  watched = arrays;
  n_watched = count;
}

UNWATCHED void touch(size_t address) {
  for (int at = 0; at < n_watched; ++at)
    if (address - watched[at].start < watched[at].size)
      watched[at].is_touched[(address - watched[at].start) / 32] = 1;
}

#define ACCESSES(SIZE)                                                            \
  UNWATCHED void __asan_load##SIZE##_noabort(size_t address) { touch(address); } \
  UNWATCHED void __asan_store##SIZE##_noabort(size_t address) { touch(address); }
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16) ACCESSES(N)

UNWATCHED void __asan_handle_no_return() {}
