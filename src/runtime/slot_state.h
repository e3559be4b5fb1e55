#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>

#include "engine/contents.h"
#include "ingot/context.h"
#include "runtime/cuda/device.h"

namespace ingot {

/// A caller's buffer.
struct BoundBuffer {
  void* data = nullptr;
  Memory memory = Memory::kHost;
  std::size_t bytes = Context::kUnknownSize;

  bool operator==(const BoundBuffer&) const = default;
};

/// One tensor at the border of a stage, in one context: its shape, and where its elements are during a run.
class SlotState {
 public:
  /// `role` is "input", "output" or "tensor". `device_room` tells what a budget has left for a copy on the GPU.
  SlotState(const Slot& slot, const char* role, bool data_dependent, std::function<std::uint64_t()> device_room);

  /// Another of the same shape, with no buffer yet.
  SlotState spare() const;

  const Slot& slot() const { return *slot_; }
  bool data_dependent() const { return data_dependent_; }
  const Dims& dims() const { return dims_; }
  std::size_t bytes() const { return bytes_; }
  void set_dims(Dims dims);
  /// "input 'images'".
  std::string describe() const;

  const BoundBuffer& bound() const { return bound_; }
  /// Returns whether that changed anything.
  bool bind(const BoundBuffer& buffer);
  /// Throws unless the caller's buffer can hold the tensor. With `gpu_in_use`, the driver is asked about it too.
  void check_bound(bool gpu_in_use);

  // A run calls one of the next three, to say where the elements are, and then any of the rest.

  /// They are in the caller's buffer.
  void take_input(void* stream);
  /// They are about to be written to the result: the caller's buffer if that will do.
  void* place_output(Memory memory);
  /// They are in this tensor.
  void take_late(Tensor tensor);

  /// Enqueues a copy if they are not yet in that memory.
  const void* fetch(Memory memory, void* stream);
  /// Enqueues a copy if they are not yet in the caller's buffer.
  void deliver(void* stream);
  /// The elements, after a `fetch` to the host has finished. They last until the next run.
  Tensor host_view() const;
  const void* host_data() const { return current_[static_cast<int>(Memory::kHost)]; }
  bool on_host() const { return host_data() != nullptr; }

  std::uint64_t own_bytes() const { return own_host_.bytes() + own_device_.bytes(); }
  std::uint64_t own_device_bytes() const { return own_device_.bytes(); }
  /// Between runs only.
  void give_back_device_memory() { own_device_ = {}; }

 private:
  bool bound_serves(Memory memory) const;
  void* own_buffer(Memory memory);
  void* hold(Memory memory, void* data);
  void*& current(Memory memory) { return current_[static_cast<int>(memory)]; }

  const Slot* slot_;
  const char* role_;
  bool data_dependent_;
  std::function<std::uint64_t()> device_room_;
  Dims dims_;
  std::size_t bytes_ = 0;
  BoundBuffer bound_;
  std::size_t vouched_bytes_ = 0;  // How much of the caller's buffer the driver has been asked about.
  std::array<void*, 2> current_{};
  Tensor own_host_;
  cuda::DeviceMemory own_device_;
};

}  // namespace ingot
