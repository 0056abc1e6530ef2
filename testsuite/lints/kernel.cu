// CUDA, without its headers: a kernel with shared and constant memory, and the host's launch of it.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1) : x(x), y(1), z(1) {}
};
extern "C" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __device__ int printf(const char *, ...);

struct Range { int first, last; float step; };
__constant__ float weights[4];
extern __shared__ float spill[];

__device__ Range widen(Range range) { return {range.first - 1, range.last + 1, range.step}; }

__global__ void blur(float *out, Range range) {
  __shared__ float tile[64];
  int lane = __nvvm_read_ptx_sreg_tid_x();
  tile[lane] = out[lane] * weights[lane & 3] + spill[5];
  __syncthreads();
  out[lane] = tile[widen(range).last];
  printf("%d %f\n", lane, range.step);
}

void launch(float *out) { blur<<<4, 64>>>(out, {0, 8, 0.5f}); }
