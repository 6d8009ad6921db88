// cub::DeviceTopK behind a C interface. A null scratch asks for its size.
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>
#include <cuda/stream>

extern "C" int top_k_float32(void* scratch, size_t* bytes, float* keys, float* values, int* indices, int count, int k,
                             cudaStream_t stream) {
  namespace execution = cuda::execution;
  const auto loosest = execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted);
  const auto environment = cuda::std::execution::env{cuda::stream_ref{stream}, loosest};
  return cub::DeviceTopK::MaxPairs(scratch, *bytes, keys, values, cuda::counting_iterator<int>{0}, indices, count, k,
                                   environment);
}
