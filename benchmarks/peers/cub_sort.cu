// cub::DeviceRadixSort behind a C interface, for the type SORTED_KEY, alone or with values of the type SORTED_VALUE.
// A null scratch asks for its size.
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

#ifdef SORTED_VALUE
extern "C" int sort(void* scratch, size_t* bytes, SORTED_KEY* keys, SORTED_VALUE* values, SORTED_KEY* sorted_keys,
                    SORTED_VALUE* sorted_values, int count, int end_bit, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, sorted_keys, values, sorted_values, count, 0, end_bit,
                                         stream);
}
#else
extern "C" int sort(void* scratch, size_t* bytes, SORTED_KEY* keys, SORTED_KEY* sorted, int count, int end_bit,
                    cudaStream_t stream) {
  return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, sorted, count, 0, end_bit, stream);
}
#endif

extern "C" int cub_version() { return CUB_VERSION; }
