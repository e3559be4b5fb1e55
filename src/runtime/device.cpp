#include "ingot/device.h"

#include "runtime/cuda/device.h"

namespace ingot {
namespace {

// The address of a resource, which keeps the resource alive.
template <class Resource>
std::shared_ptr<void> shared_memory(std::size_t bytes) {
  const auto memory = std::make_shared<Resource>(bytes);
  return {memory, memory->data()};
}

cuda::Event& event_of(const std::shared_ptr<void>& handle) { return *static_cast<cuda::Event*>(handle.get()); }

}  // namespace

Memory memory_of(const void* data) {
  if (!cuda::find_device()) return Memory::kHost;
  using Kind = cuda::PointerInfo::Kind;
  const Kind kind = cuda::describe_pointer(data).kind;
  return kind == Kind::kPageable || kind == Kind::kPinned ? Memory::kHost : Memory::kDevice;
}

Stream::Stream() {
  const auto stream = std::make_shared<cuda::Stream>();
  handle_ = {stream, stream->handle()};
}

void Stream::synchronize() const { cuda::synchronize(handle()); }

Event::Event() : handle_(std::make_shared<cuda::Event>()) {}
void Event::record(void* stream) { event_of(handle_).record(stream); }
void Event::synchronize() const { event_of(handle_).synchronize(); }

double Event::milliseconds_since(const Event& start) const {
  return event_of(handle_).microseconds_since(event_of(start.handle_)) / 1e3;
}

DeviceBuffer::DeviceBuffer(std::size_t bytes) : data_(shared_memory<cuda::DeviceMemory>(bytes)), bytes_(bytes) {}

std::shared_ptr<void> allocate_pinned(std::size_t bytes) { return shared_memory<cuda::PinnedMemory>(bytes); }

void copy_to_device(void* target, const void* source, std::size_t bytes, void* stream) {
  cuda::copy(target, source, bytes, stream);
}

void copy_to_host(void* target, const void* source, std::size_t bytes, void* stream) {
  cuda::copy(target, source, bytes, stream);
}

void synchronize(void* stream) { cuda::synchronize(stream); }

}  // namespace ingot
