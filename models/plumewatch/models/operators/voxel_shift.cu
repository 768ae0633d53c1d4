// shifted[c, t, y, x] = features[c, t + dt, y + dy, x + dx], trilinear, with zeros outside.
//
// Compiled for each shape (CHANNELS, GROUPS, FRAMES, ROWS, COLUMNS, CHANNELS_LAST), so that no index needs a true
// division. One thread takes RUN voxels, usually one. The grid is (a frame's threads / block size, FRAMES, batch).

constexpr int PIXELS = ROWS * COLUMNS;

template <int WIDTH>
__device__ int index_of(int channel, int t, int y, int x) {
  int place = t * PIXELS + y * COLUMNS + x;
  return CHANNELS_LAST ? place * WIDTH + channel : channel * FRAMES * PIXELS + place;
}

// The two neighbours of a position along one axis.
struct Axis {
  int low;
  float weight[2];
  bool inside[2];

  // The whole part is added as an integer, so the fraction is as exact at the far edge as at the near one.
  __device__ Axis(int place, float offset, int size) {
    float whole = floorf(offset);
    low = place + (int)fminf(fmaxf(whole, -1.0f - size), 1.0f + size);
    weight[1] = offset - whole;
    weight[0] = 1 - weight[1];
    inside[0] = (unsigned)low < (unsigned)size;
    // At exactly -1 the published kernel has no gradient, and training starts on such whole numbers.
    inside[1] = (unsigned)(low + 1) < (unsigned)size && (low >= 0 || weight[1] != 0);
  }
};

struct Voxel {
  int channel, t, y, x;
  long long clip_start, offsets_start;

  __device__ Voxel(unsigned number) {
    unsigned pixel = CHANNELS_LAST ? number / CHANNELS : number % PIXELS;
    channel = CHANNELS_LAST ? number % CHANNELS : number / PIXELS;
    t = blockIdx.y, y = pixel / COLUMNS, x = pixel % COLUMNS;
    clip_start = (long long)blockIdx.z * CHANNELS * FRAMES * PIXELS;
    offsets_start = (long long)blockIdx.z * 3 * GROUPS * FRAMES * PIXELS;
  }
  __device__ long long index() const { return clip_start + index_of<CHANNELS>(channel, t, y, x); }
  __device__ int offset_channel(int axis) const { return 3 * ((unsigned)channel / (CHANNELS / GROUPS)) + axis; }
  __device__ long long offset_index(int axis) const {
    return offsets_start + index_of<3 * GROUPS>(offset_channel(axis), t, y, x);
  }
  __device__ Axis along(int axis, const STORED* offsets, const float* bias) const {
    float offset = offsets[offset_index(axis)].get() + bias[t * 3 * GROUPS + offset_channel(axis)];
    return axis == 0 ? Axis(t, offset, FRAMES) : axis == 1 ? Axis(y, offset, ROWS) : Axis(x, offset, COLUMNS);
  }
};

// `bias` is (FRAMES, 3 × GROUPS). Adding it here saves a pass over the offsets, which are the largest tensor.
__device__ float fetched(const Voxel& voxel, const STORED* features, const STORED* offsets, const float* bias) {
  Axis t = voxel.along(0, offsets, bias), y = voxel.along(1, offsets, bias), x = voxel.along(2, offsets, bias);
  const STORED* first = features + voxel.clip_start + index_of<CHANNELS>(voxel.channel, t.low, y.low, x.low);
  float planes[2];
#pragma unroll
  for (int i = 0; i < 2; i++) {
    float rows[2];
#pragma unroll
    for (int j = 0; j < 2; j++) {
      bool inside = t.inside[i] && y.inside[j];
      float left = inside && x.inside[0] ? first[index_of<CHANNELS>(0, i, j, 0)].get() : 0;
      float right = inside && x.inside[1] ? first[index_of<CHANNELS>(0, i, j, 1)].get() : 0;
      rows[j] = x.weight[0] * left + x.weight[1] * right;
    }
    planes[i] = y.weight[0] * rows[0] + y.weight[1] * rows[1];
  }
  return t.weight[0] * planes[0] + t.weight[1] * planes[1];
}

extern "C" __global__ void shift_forward(const STORED* __restrict__ features, const STORED* __restrict__ offsets,
                                         const float* __restrict__ bias, STORED* __restrict__ shifted) {
  unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= CHANNELS * PIXELS) return;
  Voxel voxel(number);
  shifted[voxel.index()].set(fetched(voxel, features, offsets, bias));
}

// The gate needs each frame's mean change, which would otherwise read both maps again. Here a thread takes RUN voxels
// along a row of a channels-last map, and adds up their change. `changes` is (batch, FRAMES, PIXELS / RUN, CHANNELS).
extern "C" __global__ void shift_and_sum(const STORED* __restrict__ features, const STORED* __restrict__ offsets,
                                         const float* __restrict__ bias, STORED* __restrict__ shifted,
                                         float* __restrict__ changes) {
  constexpr unsigned THREADS = CHANNELS * PIXELS / RUN;
  unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= THREADS) return;
  Voxel voxel(number / CHANNELS * RUN * CHANNELS + number % CHANNELS);
  float values[RUN], change = 0;
#pragma unroll
  for (int step = 0; step < RUN; step++, voxel.x++) {
    values[step] = fetched(voxel, features, offsets, bias);
    change += values[step] - features[voxel.index()].get();
  }
  voxel.x -= RUN;
#pragma unroll
  for (int step = 0; step < RUN; step++, voxel.x++) shifted[voxel.index()].set(values[step]);
  changes[((long long)blockIdx.z * FRAMES + blockIdx.y) * THREADS + number] = change;
}

// Both gradients must be zero beforehand. At a whole-number offset, the offset's is the forward difference.
extern "C" __global__ void shift_backward(const STORED* __restrict__ features, const STORED* __restrict__ offsets,
                                          const float* __restrict__ bias, const STORED* __restrict__ upstream,
                                          float* feature_gradient, float* offset_gradient) {
  unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= CHANNELS * PIXELS) return;
  Voxel voxel(number);
  Axis t = voxel.along(0, offsets, bias), y = voxel.along(1, offsets, bias), x = voxel.along(2, offsets, bias);
  long long first = voxel.clip_start + index_of<CHANNELS>(voxel.channel, t.low, y.low, x.low);
  float incoming = upstream[voxel.index()].get();
  float slopes[3] = {0, 0, 0};
#pragma unroll
  for (int corner = 0; corner < 8; corner++) {
    int i = corner >> 2, j = corner >> 1 & 1, k = corner & 1;
    if (!(t.inside[i] && y.inside[j] && x.inside[k])) continue;
    long long source = first + index_of<CHANNELS>(0, i, j, k);
    float value = features[source].get();
    atomicAdd(feature_gradient + source, incoming * t.weight[i] * y.weight[j] * x.weight[k]);
    slopes[0] += (i ? value : -value) * y.weight[j] * x.weight[k];
    slopes[1] += (j ? value : -value) * t.weight[i] * x.weight[k];
    slopes[2] += (k ? value : -value) * t.weight[i] * y.weight[j];
  }
#pragma unroll
  for (int axis = 0; axis < 3; axis++) atomicAdd(offset_gradient + voxel.offset_index(axis), incoming * slopes[axis]);
}
