// Runs unedited CUDA kernels on the host, one fiber for each thread of a block.
//
// A warp runs as far as it can before the next one starts, and a lane as far as it can before the
// next lane, in ascending or descending order. So a missing barrier gives a wrong answer in one of
// the two orders. Shared memory is poisoned before each block. A touch of a guard page or a trap of
// the undefined-behaviour sanitizer ends the launch with a message.
#include <link.h>
#include <math.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <type_traits>
#include <utility>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
// Nothing else is thread-local, so the library's whole thread-local block is the shared memory.
#define __shared__ static thread_local

struct Dimensions {
  unsigned x, y;
};
static Dimensions threadIdx, blockIdx, gridDim;

namespace emulator {

constexpr int MOST_THREADS = 1024, STACK_BYTES = 1 << 16;
enum State { READY, AT_WARP, AT_BLOCK, DONE };

struct Fiber {
  jmp_buf context;
  State state;
  int site;  // the source line at which it waits
  int turn;  // alternates, so that a lane's next exchange cannot overwrite this one
  unsigned long long offered[2];
};

static Fiber fibers[MOST_THREADS];
static jmp_buf scheduler;
static int n_fibers, votes, last_votes;
static const char* fault;
static void (*body)();
static int n_processes;

static void pause(State state, int site) {
  Fiber& self = fibers[threadIdx.x];
  self.state = state;
  self.site = site;
  if (!_setjmp(self.context)) _longjmp(scheduler, 1);
}

static void fiber_main() {
  for (;;) {
    pause(DONE, 0);
    body();
  }
}

__attribute__((noinline)) static void resume(int thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread].context, 1);
}

// makecontext only gives a fiber its stack; switching with it would cost a system call each time.
__attribute__((noinline)) static void create(int thread) {
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = malloc(STACK_BYTES);
  start.uc_stack.ss_size = STACK_BYTES;
  makecontext(&start, fiber_main, 0);
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) setcontext(&start);
}

[[noreturn]] static void abandon(const char* problem) {
  fault = problem;
  _longjmp(scheduler, 1);
}

// For as long as it lives, a kernel's crash is a fault.
struct Catching {
  static constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
  struct sigaction before[5];

  Catching() {
    struct sigaction action = {};
    action.sa_flags = SA_NODEFER;
    action.sa_handler = [](int number) {
      const bool is_access = number == SIGSEGV || number == SIGBUS;
      abandon(is_access ? "a thread reached outside a buffer" : "undefined behaviour");
    };
    for (int at = 0; at < 5; ++at) sigaction(SIGNALS[at], &action, before + at);
  }

  ~Catching() {
    for (int at = 0; at < 5; ++at) sigaction(SIGNALS[at], before + at, nullptr);
  }
};

static bool release(Fiber* group, int count, State state, const char* problem) {
  int waiting = 0;
  for (int at = 0; at < count; ++at) waiting += group[at].state == state;
  if (!waiting || fault) return false;
  for (int at = 0; at < count; ++at) {
    if (group[at].state != state || group[at].site != group[0].site) fault = problem;
    group[at].state = READY;
  }
  return !fault;
}

static void run_block(int n_threads, bool reverse) {
  for (int thread = 0; thread < n_threads; ++thread) fibers[thread].state = READY;
  for (int thread = 0; thread < n_threads; ++thread) fibers[thread].turn = 0;
  do {
    last_votes = votes;
    votes = 0;
    for (int step = 0; step < n_threads / 32 && !fault; ++step) {
      const int first = 32 * (reverse ? n_threads / 32 - 1 - step : step);
      do {
        for (int lane = 0; lane < 32 && !fault; ++lane) resume(first + (reverse ? 31 - lane : lane));
      } while (release(fibers + first, 32, AT_WARP, "part of a warp missed a warp operation"));
    }
  } while (!fault && release(fibers, n_threads, AT_BLOCK, "part of a block missed a barrier"));
}

// Publishes a value, waits for the warp, and returns which of two slots holds the warp's values.
template <typename T>
static int exchange(unsigned mask, T value, int site) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  if (mask != 0xffffffffu) fault = "a warp operation names only some lanes";
  Fiber& self = fibers[threadIdx.x];
  self.turn ^= 1;
  memcpy(&self.offered[self.turn], &value, sizeof(T));
  pause(AT_WARP, site);
  return self.turn;
}

template <typename T>
static T offered_by(int lane, int turn) {
  T value;
  memcpy(&value, &fibers[threadIdx.x / 32 * 32 + lane].offered[turn], sizeof(T));
  return value;
}

static thread_local char marker;

struct Region {
  char* start;
  size_t size;
};

static Region shared_memory() {
  Region region{&marker, 0};
  marker = 0;  // makes the loader allocate the block
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        Region& region = *static_cast<Region*>(found);
        char* start = static_cast<char*>(library->dlpi_tls_data);
        for (int at = 0; at < library->dlpi_phnum; ++at) {
          const size_t size = library->dlpi_phdr[at].p_memsz;
          const bool holds = start && start <= region.start && region.start < start + size;
          if (library->dlpi_phdr[at].p_type == PT_TLS && holds) return region = {start, size}, 1;
        }
        return 0;
      },
      &region);
  return region;
}

// A NumPy type code for each parameter, in upper case for an array.
template <typename T>
constexpr char code() {
  using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
  const char letter = std::is_same_v<Element, float>                ? 'f'
                      : std::is_same_v<Element, double>             ? 'd'
                      : std::is_same_v<Element, signed char>        ? 'b'
                      : std::is_same_v<Element, int>                ? 'i'
                      : std::is_same_v<Element, long long>          ? 'q'
                      : std::is_same_v<Element, unsigned long long> ? 'u'
                                                                    : '?';
  return std::is_pointer_v<T> ? letter - 'a' + 'A' : letter;
}

template <typename... Parameters>
const char* signature(void (*)(Parameters...)) {
  static constexpr char codes[] = {code<Parameters>()..., 0};
  return codes;
}

template <typename... Parameters, size_t... At>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<At...>) {
  kernel(*static_cast<Parameters*>(arguments[At])...);
}

// Runs every `processes`-th block, from `process` on.
template <typename... Parameters>
const char* launch(void (*kernel)(Parameters...), void** arguments, Dimensions grid, int n_threads,
                   bool reverse, int process, int processes) {
  static void (*current_kernel)(Parameters...);
  static void** current_arguments;
  current_kernel = kernel;
  current_arguments = arguments;
  body = [] { call(current_kernel, current_arguments, std::index_sequence_for<Parameters...>()); };
  const Region shared = shared_memory();
  if (!shared.size) return "the emulator cannot find its shared memory";
  if (shared.size > 48 * 1024 + 16) return "a block uses more than 48 KiB of shared memory";
  if (fault) n_fibers = 0;  // they were abandoned half way
  fault = nullptr;
  for (; n_fibers < n_threads; ++n_fibers) create(n_fibers);
#ifdef __x86_64__
  // CuPy's -ftz=true. Here it also flushes float64, which is stricter than a GPU.
  const unsigned control = _mm_getcsr();
  _mm_setcsr(control | 0x8040);
#endif
  const Catching catching;
  gridDim = grid;
  n_processes = processes;
  const long n_blocks = long(grid.x) * grid.y;
  for (long step = process; step < n_blocks && !fault; step += processes) {
    const long block = reverse ? n_blocks - 1 - step : step;
    blockIdx = {unsigned(block % grid.x), unsigned(block / grid.x)};
    memset(shared.start, 0xff, shared.size);
    run_block(n_threads, reverse);
  }
#ifdef __x86_64__
  _mm_setcsr(control);
#endif
  return fault;
}

}  // namespace emulator

#define HERE int site = __builtin_LINE()

inline void __syncthreads(HERE) { emulator::pause(emulator::AT_BLOCK, site); }
inline void __syncwarp(HERE) { emulator::pause(emulator::AT_WARP, site); }

inline int __syncthreads_or(int vote, HERE) {
  emulator::votes |= vote != 0;
  __syncthreads(site);
  return emulator::last_votes;
}

inline unsigned __ballot_sync(unsigned mask, int vote, HERE) {
  const int turn = emulator::exchange(mask, vote, site);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane)
    bits |= unsigned(emulator::offered_by<int>(lane, turn) != 0) << lane;
  return bits;
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int lane, HERE) {
  return emulator::offered_by<T>(lane & 31, emulator::exchange(mask, value, site));
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, HERE) {
  return __shfl_sync(mask, value, threadIdx.x ^ flipped, site);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, HERE) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane < distance ? lane : lane - distance, site);
}

// The tensor cores' integer products, with the fragments of the PTX ISA's mma.m8n8k16 and m16n8k32.
namespace emulator {

struct Operands {
  int a[4], b[2];
};

static Operands operands[2][MOST_THREADS];

// Publishes a lane's operands, waits for the warp, and returns those of all its lanes.
static const Operands* exchange_operands(const Operands& own, int site) {
  const int turn = fibers[threadIdx.x].turn ^= 1;
  operands[turn][threadIdx.x] = own;
  pause(AT_WARP, site);
  return operands[turn] + threadIdx.x / 32 * 32;
}

// Lane 4 g + t holds four values of k from 4 t in each word. A's words are of rows g, g + 8, g and
// g + 8, with k 16 further on in the last two. B's are of column g, with k 16 further on in the second.
__attribute__((no_sanitize("undefined"))) static int entry_of_product(const Operands* warp, int row,
                                                                     int column, int depth) {
  int total = 0;
  for (int k = 0; k < depth; k += 4) {
    const int a = warp[row % 8 * 4 + k % 16 / 4].a[row / 8 + k / 16 * 2];
    const int b = warp[column * 4 + k % 16 / 4].b[k / 16];
    for (int bit = 0; bit < 32; bit += 8) total += (signed char)(a >> bit) * (signed char)(b >> bit);
  }
  return total;
}

}  // namespace emulator

// Lane 4 g + t holds columns 2 t and 2 t + 1 of the result's row g, and then of its row g + 8.
inline void mma_m16n8k32(int (&c)[4], int a0, int a1, int a2, int a3, int b0, int b1, HERE) {
  const auto* warp = emulator::exchange_operands({{a0, a1, a2, a3}, {b0, b1}}, site);
  const int lane = threadIdx.x % 32;
  for (int at = 0; at < 4; ++at)
    c[at] += emulator::entry_of_product(warp, lane / 4 + at / 2 * 8, lane % 4 * 2 + at % 2, 32);
}

inline void mma_m8n8k16(int& c0, int& c1, int a, int b, HERE) {
  const auto* warp = emulator::exchange_operands({{a}, {b}}, site);
  const int lane = threadIdx.x % 32;
  c0 += emulator::entry_of_product(warp, lane / 4, lane % 4 * 2, 16);
  c1 += emulator::entry_of_product(warp, lane / 4, lane % 4 * 2 + 1, 16);
}

#undef HERE

// PTX's sqrt.approx may be two roundings too high, so this always is.
inline float quick_root(float value) { return sqrtf(value) * (1 + 0x1p-23f); }

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

inline void __nanosleep(unsigned) {
  if (emulator::n_processes == 1) emulator::abandon("a block waits for one that need not be running");
  sched_yield();
}

inline double __dmul_rn(double a, double b) {
  const volatile double product = a * b;  // never fused with an addition
  return product;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

// PTX's cvt.f64.f32, which keeps a subnormal. A cast would flush it, here as on a GPU.
inline double widen(float value) {
  const int bits = __float_as_int(value);
  if (bits & 0x7f800000) return value;
  return (bits < 0 ? -0x1p-149 : 0x1p-149) * (bits & 0x007fffff);
}

// PTX's cvt.rn.f32.f64, which keeps a subnormal too.
inline float narrow(double value) {
  if (fabs(value) >= 0x1p-126) return float(value);
  return __int_as_float(int(lrint(fabs(value) * 0x1p149)) | (signbit(value) ? 1 << 31 : 0));
}

// Integers only: the order of float atomics would change the result from run to run.
template <typename T>
using Integer = std::enable_if_t<std::is_integral_v<T>, T>;

template <typename T>
Integer<T> atomicAdd(T* place, T value) { return __atomic_fetch_add(place, value, __ATOMIC_RELAXED); }

template <typename T>
Integer<T> atomicCAS(T* place, T expected, T value) {
  return __sync_val_compare_and_swap(place, expected, value);
}

template <typename T>
Integer<T> atomicMin(T* place, T value) {
  T old = *place;
  while (value < old && !__sync_bool_compare_and_swap(place, old, value)) old = *place;
  return old;
}

template <typename T>
Integer<T> atomicMax(T* place, T value) {
  T old = *place;
  while (value > old && !__sync_bool_compare_and_swap(place, old, value)) old = *place;
  return old;
}
