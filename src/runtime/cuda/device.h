// The GPU, as far as callers outside this folder need it. Everything works on the primary context of one device: the
// one that is current in the thread that first asks, or else the first. Any thread may call. Failures throw kDevice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace ingot::cuda {

struct DeviceInfo {
  std::string name;
  int ordinal = 0;
  int architecture = 0;  ///< 90 for sm_90.
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;  ///< The most that a kernel can ask for.
  int shared_bytes_per_multiprocessor = 0;
  std::int64_t l2_bytes = 0;
  std::uint64_t total_memory_bytes = 0;
  std::uint64_t free_memory_bytes = 0;  ///< At the time of the call.
  int driver_version = 0;               ///< 12040 for CUDA 12.4.
};

/// Nothing if there is no usable GPU, and then `why_not` says why. Never throws.
std::optional<DeviceInfo> find_device(std::string* why_not = nullptr);
/// Throws where `find_device` gives nothing.
DeviceInfo require_device();

namespace detail {

struct Driver;

/// Gives a handle back to the driver that made it.
struct Release {
  enum class Kind { kDeviceMemory, kPinnedMemory, kStream, kEvent, kModule, kGraph, kGraphExec };
  const Driver* driver = nullptr;
  Kind kind = Kind::kDeviceMemory;
  void operator()(void* handle) const noexcept;
};

using Handle = std::unique_ptr<void, Release>;

}  // namespace detail

/// Uninitialised, and aligned to 256 bytes. Null if empty.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  /// Throws kOutOfMemory if it does not fit.
  explicit DeviceMemory(std::size_t bytes);
  void* data() const { return handle_.get(); }
  std::size_t bytes() const { return handle_ ? bytes_ : 0; }

 private:
  detail::Handle handle_;
  std::size_t bytes_ = 0;
};

/// Host memory that copies asynchronously. Null if empty.
class PinnedMemory {
 public:
  PinnedMemory() = default;
  explicit PinnedMemory(std::size_t bytes);
  void* data() const { return handle_.get(); }
  std::size_t bytes() const { return handle_ ? bytes_ : 0; }

 private:
  detail::Handle handle_;
  std::size_t bytes_ = 0;
};

/// A stream that does not synchronise with the default stream.
class Stream {
 public:
  Stream();
  void* handle() const { return handle_.get(); }
  void synchronize() const;

 private:
  detail::Handle handle_;
};

class Event {
 public:
  Event();
  void* handle() const { return handle_.get(); }
  void record(void* stream);
  void synchronize() const;
  /// Makes later work on `stream` wait for this event.
  void block(void* stream) const;
  /// Waits for this event first.
  double microseconds_since(const Event& start) const;

 private:
  detail::Handle handle_;
};

// Below, a null stream is the default stream.

/// Enqueues a copy between any two of device, pinned and pageable memory. A pageable source may be reused at once;
/// any target is ready after `synchronize`.
void copy(void* target, const void* source, std::size_t bytes, void* stream);
/// Enqueues the filling of device memory.
void fill(void* target, std::uint8_t byte, std::size_t bytes, void* stream);
void synchronize(void* stream);
/// Whether work on the stream is being recorded into a graph, so that nothing may wait for it.
bool is_capturing(void* stream);

struct PointerInfo {
  enum class Kind { kPageable, kPinned, kDevice, kManaged, kOtherDevice };
  Kind kind = Kind::kPageable;
  /// From the pointer to the end of its allocation. Zero if unknown.
  std::size_t bytes_left = 0;
};

PointerInfo describe_pointer(const void* pointer);

}  // namespace ingot::cuda
