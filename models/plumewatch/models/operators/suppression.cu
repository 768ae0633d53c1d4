// Greedy non-maximum suppression of lists of COUNT boxes, best first, at an IoU over THRESHOLD.
//
// One block takes one list, and one thread one box. Boxes are settled 32 at a time: every later box notes which of the
// 32 overlap it, and only the choice among the 32 is serial.

extern "C" __global__ void __launch_bounds__(1024) suppress(const float* __restrict__ xyxy, bool* __restrict__ kept) {
  __shared__ float corners[4][COUNT];
  __shared__ unsigned rivals[32], contenders[32], winners;
  int own = threadIdx.x;
  long long box = (long long)blockIdx.x * COUNT + own;
  float x1 = corners[0][own] = xyxy[4 * box], y1 = corners[1][own] = xyxy[4 * box + 1];
  float x2 = corners[2][own] = xyxy[4 * box + 2], y2 = corners[3][own] = xyxy[4 * box + 3];
  bool alive = true;
  __syncthreads();

  for (int start = 0; start < COUNT; start += 32) {
    unsigned overlapping = 0;
    for (int other = start; alive && other < min(start + 32, own); other++) {
      float left = corners[0][other], top = corners[1][other], right = corners[2][other], bottom = corners[3][other];
      float shared = fmaxf(fminf(x2, right) - fmaxf(x1, left), 0.0f) * fmaxf(fminf(y2, bottom) - fmaxf(y1, top), 0.0f);
      float either = (x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared;
      overlapping |= (unsigned)(shared > (float)THRESHOLD * either) << (other - start);
    }
    if (own >= start && own < start + 32) rivals[own - start] = overlapping, contenders[own - start] = alive;
    __syncthreads();
    if (own == start) {
      unsigned chosen = 0;
      for (int rank = 0; rank < min(32, COUNT - start); rank++)
        chosen |= (unsigned)(contenders[rank] && !(rivals[rank] & chosen)) << rank;
      winners = chosen;
    }
    __syncthreads();
    alive = alive && !(overlapping & winners);
  }
  kept[box] = alive;
}
