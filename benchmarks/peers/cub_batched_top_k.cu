// cub::DeviceBatchedTopK behind a C interface, for rows of up to LONGEST_ROW SELECTED_KEY. A null scratch asks for its
// size.
#define CUB_DISABLE_TOPK_UNSUPPORTED_ARCH_ASSERT
#include <cuda_bf16.h>

#include <cub/device/device_batched_topk.cuh>
#include <cuda/argument>
#include <cuda/iterator>
#include <cuda/stream>

template <class T>
auto rows_of(T* first, int64_t length) {
  return cuda::make_strided_iterator(cuda::make_counting_iterator(first), length);
}

auto within_a_row(int64_t count) {
  return cuda::args::immediate{count, cuda::args::bounds<int64_t{1}, int64_t{LONGEST_ROW}>()};
}

extern "C" int top_k(void* scratch, size_t* bytes, const SELECTED_KEY* keys, SELECTED_KEY* values, int* indices,
                     int rows, int length, int k, cudaStream_t stream) {
  namespace execution = cuda::execution;
  const auto loosest = execution::require(execution::determinism::not_guaranteed, execution::tie_break::unspecified,
                                          execution::output_ordering::unsorted);
  const auto positions = cuda::make_constant_iterator(cuda::make_counting_iterator(0));
  return cub::DeviceBatchedTopK::MaxPairs(scratch, *bytes, rows_of(keys, length), rows_of(values, k), positions,
                                          rows_of(indices, k), within_a_row(length), within_a_row(k),
                                          cuda::args::immediate{int64_t{rows}},
                                          cuda::std::execution::env{loosest, cuda::stream_ref{stream}});
}
