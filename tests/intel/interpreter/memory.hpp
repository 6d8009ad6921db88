// Memory of any kind: its bytes, which of their bits are unknown, and who has touched each.
//
// Two parties race if both touch a byte within one epoch, one of them writes, and not both accesses are coherent:
//
//   memory   parties            an epoch ends at                          coherent are
//   local    hardware threads   a barrier                                 atomics
//   global   work-groups        a launch's end, or a device-wide fence    atomics, and accesses that skip the L1
//
// So a race is found in whichever order the threads happen to run.
#pragma once

#include <cstring>
#include <vector>

#include "registers.hpp"

struct Access {
  static constexpr u32 kParties = 254;  // Those whose numbers differ by this are taken for one.

  u8 party;
  u32 epoch;
  bool is_coherent;
};

class History {
 public:
  bool operator==(const History& other) const { return std::memcmp(this, &other, sizeof(History)) == 0; }

  bool admits(const Access& access, bool writes) {
    if (access.epoch != epoch_) *this = History(), epoch_ = access.epoch;
    if ((access.is_coherent ? plain_writers_ : writers_).has_other_than(access.party)) return false;
    if (writes && (access.is_coherent ? plain_readers_ : readers_).has_other_than(access.party)) return false;
    (writes ? writers_ : readers_).add(access.party);
    if (!access.is_coherent) (writes ? plain_writers_ : plain_readers_).add(access.party);
    return true;
  }

 private:
  class Parties {
   public:
    void add(u8 party) { who_ = has_other_than(party) ? kSeveral : party + 1; }
    bool has_other_than(u8 party) const { return who_ && who_ != party + 1; }

   private:
    static constexpr u8 kSeveral = Access::kParties + 1;
    u8 who_ = 0;
  };

  u32 epoch_ = 0;
  Parties readers_, writers_, plain_readers_, plain_writers_;
};

enum class Use : u32 { input, result, input_and_result, scratch };

class Memory {
 public:
  // Of the interpreter's own, and unwritten. `race` is the fault's message, or null if only one party can get here.
  Memory(u64 size, const char* race = nullptr) : Memory(nullptr, size, Use::scratch, race) {
    own_.assign(size, kJunk);
    bytes_ = own_.data();
  }

  // One of a call's arrays.
  Memory(u8* bytes, u64 size, Use use, const char* race)
      : bytes_(bytes),
        size_(size),
        use_(use),
        race_(use == Use::input ? nullptr : race),
        unknown_(size, use == Use::result || use == Use::scratch ? 0xff : 0),
        histories_(race_ ? size : 0) {}

  u64 address() const { return reinterpret_cast<u64>(bytes_); }
  bool holds(u64 offset, u32 count) const { return offset <= size_ && count <= size_ - offset; }

  void set(u64 offset, const void* bytes, u32 count) {
    std::memcpy(bytes_ + offset, bytes, count);
    std::memset(&unknown_[offset], 0, count);
  }

  template <u32 Size>
  void read(u64 offset, u8* value, u8* unknown, const Access& access) {
    note<Size>(offset, access, false);
    std::memcpy(value, bytes_ + offset, Size);
    std::memcpy(unknown, &unknown_[offset], Size);
  }

  template <u32 Size>
  void write(u64 offset, const u8* value, const u8* unknown, const Access& access) {
    constexpr u8 kAllKnown[Size] = {};
    if (use_ == Use::input) throw Fault("a write to an input");
    if (use_ != Use::scratch && std::memcmp(unknown, kAllKnown, Size)) {
      throw Fault("a result comes from something that was never written");
    }
    // Parties may well write the same value, such as a flag.
    if (!std::memcmp(bytes_ + offset, value, Size) && !std::memcmp(&unknown_[offset], unknown, Size)) return;
    note<Size>(offset, access, true);
    std::memcpy(bytes_ + offset, value, Size);
    std::memcpy(&unknown_[offset], unknown, Size);
  }

 private:
  // An item's bytes mostly have one history.
  template <u32 Size>
  void note(u64 offset, const Access& access, bool writes) {
    if (!race_) return;
    History *histories = &histories_[offset], before = *histories, after = before;
    if (!after.admits(access, writes)) throw Fault(race_);
    for (u32 byte = 0; byte < Size; ++byte) {
      if (histories[byte] == before) {
        histories[byte] = after;
      } else if (!histories[byte].admits(access, writes)) {
        throw Fault(race_);
      }
    }
  }

  u8* bytes_;
  u64 size_;
  Use use_;
  const char* race_;
  std::vector<u8> own_, unknown_;
  std::vector<History> histories_;
};
