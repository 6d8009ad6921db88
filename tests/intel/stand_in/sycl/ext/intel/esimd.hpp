// A host stand-in for the ESIMD calls that sycl/esimd/ makes, after the behaviour that Intel's headers document.
#pragma once

#include <cstddef>

#include "simd.hpp"

#define SYCL_ESIMD_KERNEL

namespace sycl::ext::intel::esimd {

enum class atomic_op { add, bit_or, load, store };
enum class cache_hint { none, uncached, cached, write_back };
enum class memory_kind { global };
enum class fence_flush_op { none, invalidate };
enum class fence_scope { group, gpu };

// Each property fills one field, and a list is their union.
struct Property {
  unsigned alignment = 0;
  bool bypasses_l1 = false;
};
template <unsigned Bytes>
inline constexpr Property alignment{Bytes, false};
template <cache_hint Hint>
inline constexpr Property cache_hint_L1{0, Hint == cache_hint::uncached};
template <cache_hint Hint>
inline constexpr Property cache_hint_L2{};

struct properties : Property {
  constexpr properties(auto... each) : Property{(0u | ... | each.alignment), (false || ... || each.bypasses_l1)} {}
};

namespace detail {

using stand_in::Action;
using stand_in::Address;
using stand_in::Space;

// Without an alignment property, a block must be aligned to 16 bytes; with one, to 4 at least.
template <class T, int N>
simd<T, N> block(Space space, Action action, Address address, simd<T, N> data, properties given) {
  const unsigned alignment = given.alignment ? given.alignment : 16;
  if (alignment < 4 || alignment < sizeof(T)) stand_in::fail("a block with too weak an alignment");
  stand_in::send({space, action, given.bypasses_l1, sizeof(data), alignment, 1, &address, nullptr, data.lanes});
  return data;
}

// Offsets are in bytes. Inactive lanes keep `data`.
template <class T, int N>
simd<T, N> scattered(Space space, Action action, const void* base, simd<Address, N> offsets, simd<T, N> data,
                     simd_mask<N> active, properties given = {}) {
  offsets += reinterpret_cast<Address>(base);
  stand_in::send({space, action, given.bypasses_l1, sizeof(T), sizeof(T), N, offsets.lanes, active.lanes, data.lanes});
  return data;
}

constexpr Action action_of(atomic_op operation) {
  if (operation == atomic_op::add) return Action::atomic_add;
  if (operation == atomic_op::bit_or) return Action::atomic_or;
  return operation == atomic_op::load ? Action::atomic_load : Action::atomic_store;
}

}  // namespace detail

using detail::Action;
using detail::Address;
using detail::Space;

inline void barrier() { stand_in::barrier(); }

template <memory_kind, fence_flush_op = fence_flush_op::none, fence_scope = fence_scope::group>
void fence() {
  stand_in::fence();
}

// Global memory.
template <class T, int N>
simd<T, N> block_load(const T* items, properties given = {}) {
  return detail::block<T, N>(Space::global, Action::load, reinterpret_cast<Address>(items), {}, given);
}
template <class T, int N>
void block_store(T* items, simd<T, N> values, properties given = {}) {
  detail::block(Space::global, Action::store, reinterpret_cast<Address>(items), values, given);
}
template <class T, int N>
simd<T, N> gather(const T* base, simd<Address, N> offsets, simd_mask<N> active, simd<T, N> otherwise) {
  return detail::scattered(Space::global, Action::load, base, offsets, otherwise, active);
}
template <class T, int N>
simd<T, N> gather(const T* base, simd<unsigned, N> offsets, properties given) {
  return detail::scattered<T, N>(Space::global, Action::load, base, offsets, {}, 1, given);
}
template <class T, int N>
void scatter(T* base, simd<Address, N> offsets, simd<T, N> values, simd_mask<N> active) {
  detail::scattered(Space::global, Action::store, base, offsets, values, active);
}
template <atomic_op Operation, class T, int N>
simd<T, N> atomic_update(T* base, simd<unsigned, N> offsets, simd<T, N> values, simd_mask<N> active = 1) {
  return detail::scattered<T, N>(Space::global, detail::action_of(Operation), base, offsets, values, active);
}
template <atomic_op Operation, class T, int N>
simd<T, N> atomic_update(T* base, simd<unsigned, N> offsets, simd<T, N> values, properties) {
  return atomic_update<Operation, T, N>(base, offsets, values);
}
template <atomic_op Operation, class T, int N>
  requires(Operation == atomic_op::load)
simd<T, N> atomic_update(T* base, simd<unsigned, N> offsets, properties) {
  return atomic_update<Operation, T, N>(base, offsets, simd<T, N>());
}

// Local memory.
template <unsigned Bytes>
void slm_init() {
  stand_in::declare_local_memory(Bytes);
}
template <class T, int N>
simd<T, N> slm_block_load(unsigned offset) {
  return detail::block<T, N>(Space::local, Action::load, offset, {}, {});
}
template <class T, int N>
void slm_block_store(unsigned offset, simd<T, N> values) {
  detail::block(Space::local, Action::store, offset, values, {});
}
template <class T, int N>
simd<T, N> slm_gather(simd<unsigned, N> offsets) {
  return detail::scattered<T, N>(Space::local, Action::load, nullptr, offsets, {}, 1);
}
template <class T, int N>
void slm_scatter(simd<unsigned, N> offsets, simd<T, N> values, simd_mask<N> active) {
  detail::scattered<T, N>(Space::local, Action::store, nullptr, offsets, values, active);
}
template <class T>
T slm_scalar_load(unsigned offset) {
  return slm_gather<T, 1>(offset)[0];
}
template <class T>
void slm_scalar_store(unsigned offset, T value) {
  slm_scatter<T, 1>(offset, value, 1);
}
template <atomic_op Operation, class T, int N>
simd<T, N> slm_atomic_update(simd<unsigned, N> offsets, simd<T, N> values, simd_mask<N> active) {
  return detail::scattered<T, N>(Space::local, detail::action_of(Operation), nullptr, offsets, values, active);
}

}  // namespace sycl::ext::intel::esimd
