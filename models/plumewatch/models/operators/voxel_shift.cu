// shifted[c, t, y, x] = features[c, t + dt, y + dy, x + dx], trilinear, with zeros outside.
//
// Compiled for each shape (CHANNELS, GROUPS, FRAMES, ROWS, COLUMNS, CHANNELS_LAST), so that no index needs a true
// division. One thread takes one voxel. The grid is (a frame's voxels / block size, FRAMES, batch).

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
extern "C" __global__ void shift_forward(const STORED* __restrict__ features, const STORED* __restrict__ offsets,
                                         const float* __restrict__ bias, STORED* __restrict__ shifted) {
  unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= CHANNELS * PIXELS) return;
  Voxel voxel(number);
  Axis t = voxel.along(0, offsets, bias), y = voxel.along(1, offsets, bias), x = voxel.along(2, offsets, bias);
  long long first = voxel.clip_start + index_of<CHANNELS>(voxel.channel, t.low, y.low, x.low);
  float sum = 0;
#pragma unroll
  for (int corner = 0; corner < 8; corner++) {
    int i = corner >> 2, j = corner >> 1 & 1, k = corner & 1;
    bool inside = t.inside[i] && y.inside[j] && x.inside[k];
    float value = inside ? features[first + index_of<CHANNELS>(0, i, j, k)].get() : 0;
    sum += t.weight[i] * y.weight[j] * x.weight[k] * value;
  }
  shifted[voxel.clip_start + index_of<CHANNELS>(voxel.channel, voxel.t, voxel.y, voxel.x)].set(sum);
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
  float incoming = upstream[voxel.clip_start + index_of<CHANNELS>(voxel.channel, voxel.t, voxel.y, voxel.x)].get();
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
