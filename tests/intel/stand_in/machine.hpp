// The machine under the ESIMD stand-in. Each call throws if the kernel breaks one of the hardware's rules.
#pragma once

namespace stand_in {

using Address = unsigned long long;

enum class Space { global, local };
enum class Action { load, store, atomic_load, atomic_store, atomic_add, atomic_or };

// One message: `lanes` pieces of `size` bytes each. An atomic leaves what it found in `data`.
struct Message {
  Space space;
  Action action;
  bool bypasses_l1;
  unsigned size;
  unsigned alignment;
  unsigned lanes;
  const Address* addresses;
  const unsigned short* active;  // Null for all.
  void* data;
};

void send(const Message& message);
void declare_local_memory(unsigned bytes);
void barrier();
void fence();
[[noreturn]] void fail(const char* what);

unsigned thread_id();
unsigned group_id();
unsigned group_count();

}  // namespace stand_in
