// cub::DeviceRadixSort behind a C interface. A null scratch asks for its size.
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

#define SORT_KEYS(name, Key)                                                                                  \
  extern "C" int name(void* scratch, size_t* bytes, Key* keys, Key* sorted, int count, cudaStream_t stream) { \
    return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, sorted, count, 0, 8 * sizeof(Key), stream);  \
  }

SORT_KEYS(sort_uint32, uint32_t)
SORT_KEYS(sort_uint64, uint64_t)

extern "C" int sort_uint32_uint32(void* scratch, size_t* bytes, uint32_t* keys, uint32_t* values, uint32_t* sorted_keys,
                                  uint32_t* sorted_values, int count, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, sorted_keys, values, sorted_values, count, 0, 32,
                                         stream);
}

extern "C" int cub_version() { return CUB_VERSION; }
