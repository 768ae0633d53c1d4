// Aligned RoIAlign with adaptive sampling, from whichever of four channels-last maps each box belongs to.
//
// Compiled for CHANNELS, BINS, FINEST_STRIDE and each level's ROWS_n and COLUMNS_n. The grid is (boxes, batch).
// A bundle is 8 neighbouring channels, which is one 16-byte load in half precision. A thread takes several bundles of one
// bin, since working out a pixel's weight costs more than using it.

constexpr int LANES = 8;
constexpr int BUNDLES = CHANNELS / LANES;
constexpr int TAKEN = BUNDLES % 4 ? 1 : 4;
constexpr int SHARERS = BUNDLES / TAKEN;

struct alignas(16) Bundle {
  STORED lane[LANES];
};

// A bin's samples along one axis. They are at most a pixel apart, so it is cheaper to weigh each pixel once than to
// interpolate each sample.
struct Samples {
  float first, step;
  int count, size;

  __device__ Samples(float from, float to, int bin, int pixels) : size(pixels) {
    float width = (to - from) / BINS;
    count = (int)ceilf(fminf(width, (float)pixels));
    step = width / max(count, 1);
    first = from - 0.5f + bin * width + step / 2;
  }
  __device__ float at(int sample) const { return fminf(fmaxf(first + sample * step, 0.0f), size - 1.0f); }
  __device__ int first_pixel() const { return (int)at(0); }
  __device__ int last_pixel() const { return count > 0 ? (int)ceilf(at(count - 1)) : -1; }
  __device__ float weight(int pixel) const {
    float sum = 0;
    for (int sample = 0; sample < count; sample++) sum += fmaxf(0.0f, 1 - fabsf(at(sample) - pixel));
    return sum;
  }
};

extern "C" __global__ void roi_align(const Bundle* __restrict__ map0, const Bundle* __restrict__ map1,
                                     const Bundle* __restrict__ map2, const Bundle* __restrict__ map3,
                                     const float* __restrict__ xyxy, const long long* __restrict__ levels,
                                     Bundle* __restrict__ pooled) {
  long long box = (long long)blockIdx.y * gridDim.x + blockIdx.x;
  int level = (int)levels[box];
  int rows = level == 0 ? ROWS_0 : level == 1 ? ROWS_1 : level == 2 ? ROWS_2 : ROWS_3;
  int columns = level == 0 ? COLUMNS_0 : level == 1 ? COLUMNS_1 : level == 2 ? COLUMNS_2 : COLUMNS_3;
  const Bundle* map = level == 0 ? map0 : level == 1 ? map1 : level == 2 ? map2 : map3;
  map += (long long)blockIdx.y * rows * columns * BUNDLES;
  float scale = 1.0f / (FINEST_STRIDE << level);
  const float* corners = xyxy + 4 * box;

  for (unsigned task = threadIdx.x; task < BINS * BINS * SHARERS; task += blockDim.x) {
    unsigned bundle = task % SHARERS, bin = task / SHARERS;
    Samples ys(corners[1] * scale, corners[3] * scale, bin / BINS, rows);
    Samples xs(corners[0] * scale, corners[2] * scale, bin % BINS, columns);
    float share = 1.0f / max(ys.count * xs.count, 1), sums[TAKEN][LANES] = {};
    for (int y = ys.first_pixel(), last_y = ys.last_pixel(); y <= last_y; y++) {
      float row_weight = ys.weight(y) * share;
      for (int x = xs.first_pixel(), last_x = xs.last_pixel(); x <= last_x; x++) {
        float weight = row_weight * xs.weight(x);
#pragma unroll
        for (int taken = 0; taken < TAKEN; taken++) {
          Bundle values = map[(y * columns + x) * BUNDLES + taken * SHARERS + bundle];
#pragma unroll
          for (int lane = 0; lane < LANES; lane++) sums[taken][lane] += weight * values.lane[lane].get();
        }
      }
    }
#pragma unroll
    for (int taken = 0; taken < TAKEN; taken++) {
      Bundle result;
#pragma unroll
      for (int lane = 0; lane < LANES; lane++) result.lane[lane].set(sums[taken][lane]);
      pooled[(box * BINS * BINS + bin) * BUNDLES + taken * SHARERS + bundle] = result;
    }
  }
}
