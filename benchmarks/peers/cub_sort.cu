// cub::DeviceRadixSort behind a C interface. A null scratch asks for its size.
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

#define SORT_KEYS(name, Key)                                                                                  \
  extern "C" int name(void* scratch, size_t* bytes, Key* keys, Key* sorted, int count, cudaStream_t stream) { \
    return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, sorted, count, 0, 8 * sizeof(Key), stream);  \
  }

#define SORT_PAIRS(name, Key)                                                                                   \
  extern "C" int name(void* scratch, size_t* bytes, Key* keys, uint32_t* values, Key* sorted_keys,              \
                      uint32_t* sorted_values, int count, cudaStream_t stream) {                                \
    return cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, sorted_keys, values, sorted_values, count, 0, \
                                           8 * sizeof(Key), stream);                                            \
  }

SORT_KEYS(sort_uint8, uint8_t)
SORT_KEYS(sort_uint16, uint16_t)
SORT_KEYS(sort_uint32, uint32_t)
SORT_KEYS(sort_uint64, uint64_t)
SORT_KEYS(sort_float32, float)
SORT_KEYS(sort_float64, double)
SORT_PAIRS(sort_uint32_uint32, uint32_t)
SORT_PAIRS(sort_uint64_uint32, uint64_t)

extern "C" int cub_version() { return CUB_VERSION; }
