// CUB's two segmented sorts behind a C interface. A null scratch asks for its size.
#include <cstdint>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

extern "C" int segmented_sort(void* scratch, size_t* bytes, uint32_t* keys, uint32_t* sorted, int* offsets, int count,
                              int segments, cudaStream_t stream) {
  return cub::DeviceSegmentedSort::SortKeys(scratch, *bytes, keys, sorted, count, segments, offsets, offsets + 1,
                                            stream);
}

extern "C" int segmented_radix_sort(void* scratch, size_t* bytes, uint32_t* keys, uint32_t* sorted, int* offsets,
                                    int count, int segments, cudaStream_t stream) {
  return cub::DeviceSegmentedRadixSort::SortKeys(scratch, *bytes, keys, sorted, count, segments, offsets, offsets + 1,
                                                 0, 32, stream);
}
