#include "runtime/slot_state.h"

#include <algorithm>
#include <cstring>

#include "base/host_memory.h"

namespace ingot {
namespace {

// GPU kernels read the caller's buffers in vectors of this size.
constexpr std::size_t kDeviceAlignment = 16;

// Memory follows the shape in use, without an allocation at every small change.
bool keeps_serving(std::size_t capacity, std::size_t needed) {
  return capacity >= needed && capacity <= std::max<std::size_t>(4 * needed, 1 << 20);
}

Memory other_than(Memory memory) { return memory == Memory::kHost ? Memory::kDevice : Memory::kHost; }

void copy_elements(void* target, Memory to, const void* source, Memory from, std::size_t bytes, void* stream) {
  if (bytes == 0 || target == source) return;
  if (to == Memory::kHost && from == Memory::kHost) {
    std::memcpy(target, source, bytes);
  } else {
    cuda::copy(target, source, bytes, stream);
  }
}

}  // namespace

SlotState::SlotState(const Slot& slot, const char* role, bool data_dependent,
                     std::function<std::uint64_t()> device_room)
    : slot_(&slot), role_(role), data_dependent_(data_dependent), device_room_(std::move(device_room)) {}

SlotState SlotState::spare() const {
  SlotState other(*slot_, role_, data_dependent_, device_room_);
  other.set_dims(dims_);
  return other;
}

std::string SlotState::describe() const { return formatted("{} '{}'", role_, slot_->name); }

void SlotState::set_dims(Dims dims) {
  std::int64_t bytes = size_of(slot_->type.dtype);
  for (const std::int64_t extent : dims) {
    if (extent >= 0 && !__builtin_mul_overflow(bytes, extent, &bytes)) continue;
    throw error(ErrorCode::kShapeOutsideProfile, "{} would have the impossible shape {}", describe(), dims);
  }
  dims_ = std::move(dims);
  bytes_ = bytes;
}

bool SlotState::bind(const BoundBuffer& buffer) {
  if (buffer == bound_) return false;
  if (current(Memory::kHost) == bound_.data) current(Memory::kHost) = nullptr;  // The caller may now free it.
  bound_ = buffer;
  vouched_bytes_ = 0;
  return true;
}

void SlotState::check_bound(bool gpu_in_use) {
  if (bytes_ == 0) return;
  if (bound_.data == nullptr) throw error(ErrorCode::kInvalidArgument, "{} has no buffer bound to it", describe());
  const auto require_room = [&](std::size_t room, const char* what) {
    if (room >= bytes_) return;
    throw error(ErrorCode::kInvalidArgument, "{} is {}{} and needs {} bytes, but its {} has {}", describe(),
                slot_->type.dtype, dims_, bytes_, what, room);
  };
  require_room(bound_.bytes, "buffer");
  if (bytes_ <= vouched_bytes_ || (!gpu_in_use && bound_.memory == Memory::kHost)) return;

  using Kind = cuda::PointerInfo::Kind;
  const cuda::PointerInfo pointer = cuda::describe_pointer(bound_.data);
  if (pointer.kind == Kind::kOtherDevice) {
    throw error(ErrorCode::kInvalidArgument, "the buffer of {} is on another GPU than the engine", describe());
  }
  if (bound_.memory == Memory::kDevice && pointer.kind == Kind::kPageable) {
    throw error(ErrorCode::kInvalidArgument, "the buffer of {} should be GPU memory, but is host memory", describe())
        .hint("copy it to the GPU, or bind it as host memory");
  }
  if (bound_.memory == Memory::kHost && pointer.kind == Kind::kDevice) {
    throw error(ErrorCode::kInvalidArgument, "the buffer of {} should be host memory, but is GPU memory", describe())
        .hint("bind it as device memory");
  }
  if (pointer.bytes_left != 0) require_room(pointer.bytes_left, "allocation");
  vouched_bytes_ = bytes_;
}

bool SlotState::bound_serves(Memory memory) const {
  const std::size_t alignment = memory == Memory::kDevice ? kDeviceAlignment : size_of(slot_->type.dtype);
  return bound_.data != nullptr && bound_.memory == memory && bytes_ > 0 &&
         reinterpret_cast<std::uintptr_t>(bound_.data) % alignment == 0;
}

void* SlotState::own_buffer(Memory memory) {
  const std::size_t needed = std::max<std::size_t>(bytes_, 1);  // To a stage, null means a data-dependent shape.
  if (memory == Memory::kHost) {
    if (keeps_serving(own_host_.bytes(), needed)) return own_host_.data();
    own_host_ = {};
    require_host_room(slot_->name, slot_->type.dtype, dims_);
    own_host_ = Tensor(DType::kUint8, {static_cast<std::int64_t>(needed)});
    return own_host_.data();
  }
  if (keeps_serving(own_device_.bytes(), needed)) return own_device_.data();
  const auto does_not_fit = [&](const char* limit, std::uint64_t room) {
    return error(ErrorCode::kOutOfMemory, "{} of shape {} needs {} of GPU memory, but {} {}", describe(), dims_,
                 format_bytes(static_cast<double>(bytes_)), limit, format_bytes(static_cast<double>(room)))
        .hint("use smaller inputs");
  };
  own_device_ = {};
  if (const std::uint64_t room = device_room_(); bytes_ > room) throw does_not_fit("the budget leaves", room);
  try {
    own_device_ = cuda::DeviceMemory(needed);
  } catch (const Error& fault) {
    if (fault.code() != ErrorCode::kOutOfMemory) throw;
    throw does_not_fit("the GPU has only", cuda::require_device().free_memory_bytes);
  }
  return own_device_.data();
}

void* SlotState::hold(Memory memory, void* data) {
  current(other_than(memory)) = nullptr;
  return current(memory) = data;
}

void SlotState::take_input(void* stream) {
  if (bytes_ == 0) {
    hold(Memory::kHost, own_buffer(Memory::kHost));
    return;
  }
  copy_elements(place_output(bound_.memory), bound_.memory, bound_.data, bound_.memory, bytes_, stream);
}

void* SlotState::place_output(Memory memory) {
  return hold(memory, bound_serves(memory) ? bound_.data : own_buffer(memory));
}

void SlotState::take_late(Tensor tensor) {
  ensure(tensor.defined(), "a stage gives each of its data-dependent results");
  set_dims(tensor.dims());
  own_host_ = std::move(tensor);
  hold(Memory::kHost, bytes_ > 0 ? own_host_.data() : own_buffer(Memory::kHost));
}

const void* SlotState::fetch(Memory memory, void* stream) {
  if (current(memory) == nullptr) {
    void* target = bound_serves(memory) ? bound_.data : own_buffer(memory);
    copy_elements(target, memory, current(other_than(memory)), other_than(memory), bytes_, stream);
    current(memory) = target;
  }
  return current(memory);
}

void SlotState::deliver(void* stream) {
  // Not between two host buffers while one may still be filling from the GPU.
  const Memory from = current(Memory::kDevice) != nullptr ? Memory::kDevice : Memory::kHost;
  if (current(bound_.memory) == bound_.data) return;
  copy_elements(bound_.data, bound_.memory, current(from), from, bytes_, stream);
}

Tensor SlotState::host_view() const {
  return Tensor::borrow(slot_->type.dtype, dims_, current_[static_cast<int>(Memory::kHost)]);
}

}  // namespace ingot
