#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace ingot::emulation {

/// All ones: NaN in every floating-point type, and -1 as an index.
inline constexpr int kPoison = 0xff;

/// Poisoned memory between guard pages. It ends as near the upper one as its alignment allows.
class GuardedMemory {
 public:
  GuardedMemory(std::size_t bytes, std::size_t alignment);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  char* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }
  bool holds(const void* pointer, std::size_t bytes) const;
  /// Whether the address is in it or in its guards.
  bool is_near(const void* pointer) const;
  /// Whether anything has written between its ends and the guard pages.
  bool was_overrun() const;

 private:
  char* mapping_;
  std::size_t usable_bytes_;
  char* data_;
  std::size_t bytes_;
};

struct Allocation {
  Allocation(std::size_t bytes, bool is_pinned) : memory(bytes, 256), pinned(is_pinned) {}
  GuardedMemory memory;
  bool pinned;
};

/// The emulated GPU's allocations, by address.
std::map<const void*, Allocation*>& allocations();
const Allocation* allocation_near(const void* pointer);
/// "byte 1040 of an allocation of 1024 bytes".
std::string describe_address(const void* pointer);

}  // namespace ingot::emulation
