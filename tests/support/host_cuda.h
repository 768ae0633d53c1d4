// Enough of CUDA to run the project's kernels on a CPU. A block's threads take turns, from one barrier to the next.
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)

using std::max, std::min;
struct Index { unsigned x, y, z; };
static Index threadIdx, blockIdx, blockDim, gridDim;

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float number) { return std::bit_cast<unsigned>(number); }
inline void atomicAdd(float* sum, float number) { *sum += number; }

static ucontext_t scheduler, threads[1024];
static unsigned running;
inline void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }

template <class... Parameters>
void call(void (*kernel)(Parameters...), void** pointers) {
  [&]<size_t... I>(std::index_sequence<I...>) { kernel((Parameters)pointers[I]...); }
  (std::index_sequence_for<Parameters...>());
}

static void** arguments;
static void one_thread();

static void block_with_barriers() {
  static std::vector<char> stacks(1024 << 15);
  for (running = 0; running < blockDim.x; running++) {
    getcontext(&threads[running]);
    threads[running].uc_stack = {&stacks[running << 15], 0, 1 << 15};
    threads[running].uc_link = &scheduler;
    makecontext(&threads[running], [] { one_thread(), running--; }, 0);
  }
  // Alternating the order shows up a missing barrier.
  for (bool upwards = true; running; upwards = !upwards)
    for (unsigned turn = 0; turn < blockDim.x; turn++) {
      threadIdx.x = upwards ? turn : blockDim.x - 1 - turn;
      swapcontext(&scheduler, &threads[threadIdx.x]);
    }
}

extern "C" void start(unsigned x, unsigned y, unsigned z, unsigned block_size, bool barriers, void** pointers) {
  gridDim = {x, y, z}, blockDim = {block_size, 1, 1}, arguments = pointers;
  for (blockIdx.z = 0; blockIdx.z < z; blockIdx.z++)
    for (blockIdx.y = 0; blockIdx.y < y; blockIdx.y++)
      for (blockIdx.x = 0; blockIdx.x < x; blockIdx.x++)
        if (barriers) block_with_barriers();
        else for (threadIdx.x = 0; threadIdx.x < block_size; threadIdx.x++) one_thread();
}
