#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace ingot {

enum class Memory { kHost, kDevice };

struct GpuInfo {
  std::string name;
  int architecture = 0;  ///< 90 for sm_90.
  int multiprocessors = 0;
  std::uint64_t memory_bytes = 0;
  std::string driver_version;  ///< The newest CUDA that the driver serves: "13.0".
};

/// What this machine has, and why not where it lacks something.
struct MachineInfo {
  std::optional<GpuInfo> gpu;
  std::string gpu_problem;
  /// The kernel compiler. Building for a GPU needs it, and running does not.
  std::string nvrtc_version;  ///< Empty if it was not found.
  std::string nvrtc_path;
  std::string nvrtc_problem;
  int threads = 0;
  std::uint64_t host_memory_bytes = 0;  ///< Available now, within the cgroup's limit.
  std::string cache_folder;
  std::string auto_target;  ///< What `auto` means here.
};

/// Not in the lean runtime. It does not throw for what is missing.
MachineInfo machine_info();

// The rest spares a program the CUDA toolkit. Each throws where there is no GPU, unless it says otherwise.

/// Whether the driver knows `data` as memory of the GPU. Host, where there is no GPU.
Memory memory_of(const void* data);

class Stream {
 public:
  Stream();
  void* handle() const { return handle_.get(); }
  void synchronize() const;

 private:
  std::shared_ptr<void> handle_;
};

class Event {
 public:
  Event();
  void record(void* stream);
  void synchronize() const;
  /// Both must have happened.
  double milliseconds_since(const Event& start) const;

 private:
  std::shared_ptr<void> handle_;
};

/// Memory of the GPU. Copies share it.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(std::size_t bytes);
  void* data() const { return data_.get(); }
  std::size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> data_;
  std::size_t bytes_ = 0;
};

/// Page-locked host memory, which the GPU copies fastest.
std::shared_ptr<void> allocate_pinned(std::size_t bytes);

/// Ordered on `stream`. Wait for it before reading the target or freeing the source.
void copy_to_device(void* target, const void* source, std::size_t bytes, void* stream);
void copy_to_host(void* target, const void* source, std::size_t bytes, void* stream);
void synchronize(void* stream);

}  // namespace ingot
