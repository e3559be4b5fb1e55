#include "emulation/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "base/format.h"

namespace ingot::emulation {
namespace {

constexpr std::size_t kGuardBytes = 1 << 20;

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

bool is_poison(const char* begin, const char* end) {
  return begin == end || (*begin == static_cast<char>(kPoison) && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
}

bool lies_within(const void* pointer, std::size_t bytes, const char* begin, std::size_t size) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(begin);
  return offset <= size && bytes <= size - offset;
}

}  // namespace

GuardedMemory::GuardedMemory(std::size_t bytes, std::size_t alignment)
    : usable_bytes_(rounded_up(bytes, sysconf(_SC_PAGESIZE))), bytes_(bytes) {
  void* mapping = mmap(nullptr, usable_bytes_ + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<char*>(mapping);
  if (mprotect(mapping_ + kGuardBytes, usable_bytes_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::memset(mapping_ + kGuardBytes, kPoison, usable_bytes_);
  data_ = mapping_ + kGuardBytes + usable_bytes_ - rounded_up(bytes, alignment);
}

GuardedMemory::~GuardedMemory() { munmap(mapping_, usable_bytes_ + 2 * kGuardBytes); }

bool GuardedMemory::holds(const void* pointer, std::size_t bytes) const {
  return lies_within(pointer, bytes, data_, bytes_);
}

bool GuardedMemory::is_near(const void* pointer) const {
  return lies_within(pointer, 1, mapping_, usable_bytes_ + 2 * kGuardBytes);
}

bool GuardedMemory::was_overrun() const {
  const char* usable = mapping_ + kGuardBytes;
  return !is_poison(usable, data_) || !is_poison(data_ + bytes_, usable + usable_bytes_);
}

std::map<const void*, Allocation*>& allocations() {
  static auto* const all = new std::map<const void*, Allocation*>;
  return *all;
}

const Allocation* allocation_near(const void* pointer) {
  auto next = allocations().upper_bound(pointer);
  if (next != allocations().end() && next->second->memory.is_near(pointer)) return next->second;
  if (next != allocations().begin() && (--next)->second->memory.is_near(pointer)) return next->second;
  return nullptr;
}

std::string describe_address(const void* pointer) {
  const Allocation* allocation = allocation_near(pointer);
  if (allocation == nullptr) return formatted("{:#x}, in no allocation", reinterpret_cast<std::uintptr_t>(pointer));
  return formatted("byte {} of an allocation of {} bytes",
                   static_cast<const char*>(pointer) - allocation->memory.data(), allocation->memory.bytes());
}

}  // namespace ingot::emulation
