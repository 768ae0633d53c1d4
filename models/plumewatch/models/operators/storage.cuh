// How numbers are stored. All arithmetic is in float, and STORED is defined as one of these types.
// NVRTC comes without headers, so the conversions are spelt out.

struct float32 {
  float value;
  __device__ float get() const { return value; }
  __device__ void set(float number) { value = number; }
};

struct float16 {
#ifdef __CUDACC__
  unsigned short bits;
  __device__ float get() const {
    float number;
    asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(bits));
    return number;
  }
  __device__ void set(float number) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(number)); }
#else
  _Float16 value;
  float get() const { return value; }
  void set(float number) { value = number; }
#endif
};

struct bfloat16 {
  unsigned short bits;
  __device__ float get() const { return __uint_as_float((unsigned)bits << 16); }
  __device__ void set(float number) {
    unsigned all = __float_as_uint(number);
    bits = number != number ? 0x7fc0 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
  }
};
