#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/device.h"
#include "ingot/engine.h"

namespace ingot {

struct ContextOptions {
  /// For the stages on the CPU. Zero means all that the process may use.
  int threads = 0;
  /// Bounds the context's working memory on the GPU. Zero means the engine's own budget, or what the GPU has.
  std::uint64_t device_memory_bytes = 0;
  /// Overlap each GPU kernel's start with its predecessor's end, where the GPU can. Results do not depend on it.
  bool dependent_launch = true;
  /// Marks each inference and each layer with an NVTX range, for Nsight. GPU layers are then launched one by one,
  /// which is slower.
  bool nvtx_ranges = false;
};

struct LayerTime {
  std::size_t stage = 0;  ///< Indices into `Engine::prepare()`.
  std::size_t layer = 0;
  std::string name;
  double microseconds = 0;
};

struct BenchmarkOptions {
  /// Timed groups: at least this many, and at least this long in all.
  int groups = 20;
  double seconds = 0;
  double warm_up_seconds = 0.1;
  /// Back-to-back runs between two readings of the clock. Zero means 10 on a GPU and 1 on the host.
  int group_size = 0;
};

/// Milliseconds for one inference, with inputs and outputs resident on the device.
struct BenchmarkResult {
  double median_ms = 0;
  double min_ms = 0;
  double max_ms = 0;
  double enqueue_ms = 0;  ///< The median host time of one `enqueue`.
  int group_size = 0;
  std::vector<double> samples_ms;  ///< One for each group.
};

/// What one inference at a time needs: shapes, buffers and working memory. Use it from one thread at a time, and on
/// one stream at a time. Contexts of an engine share its weights and keep it alive.
///
/// `run` is the easy way. To keep data on the GPU:
///
///     context.set_input_shape("images", {8, 3, 224, 224});
///     context.bind_input("images", images, Memory::kDevice);
///     context.bind_output("logits", logits, Memory::kDevice);
///     context.enqueue(stream);
class Context {
 public:
  static constexpr std::size_t kUnknownSize = std::numeric_limits<std::size_t>::max();

  explicit Context(Engine engine, const ContextOptions& options = {});
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  const Engine& engine() const;
  /// Where buffers are best kept: `kDevice` if any stage runs on the GPU. Others cost a copy.
  Memory preferred_memory() const;

  /// Checks names, types and shapes, runs, waits, and returns new tensors. It replaces all shapes and bindings.
  NamedTensors run(const NamedTensors& inputs);

  /// Needed for each input that has an open extent. Relations between inputs are checked once all are known.
  void set_input_shape(std::string_view name, const Dims& dims);
  /// What was last set, with -1 for an open extent before that.
  Dims input_shape(std::string_view name) const;
  bool all_shapes_set() const;
  /// Throws unless the input shapes are set and agree. A data-dependent extent is -1 until a run has found it.
  Dims output_shape(std::string_view name);
  /// The same, with each data-dependent extent at its upper bound.
  Dims max_output_shape(std::string_view name);

  /// Dense row-major elements of the tensor's own type, which must stay valid until the run has finished. `bytes`,
  /// if given, is checked against the shape at each run. Device pointers are checked as far as the driver can tell.
  void bind_input(std::string_view name, const void* data, Memory memory, std::size_t bytes = kUnknownSize);
  /// A data-dependent output may be left unbound, and read with `late_output`.
  void bind_output(std::string_view name, void* data, Memory memory, std::size_t bytes = kUnknownSize);

  /// Runs after the work that is already on `stream` (a CUDA stream; null is the default one). It returns at once if
  /// all stages and buffers are on the GPU. Outputs in host memory are complete when it returns.
  void enqueue(void* stream = nullptr);
  /// Waits for the last `enqueue`.
  void synchronize();
  /// A data-dependent output of the last run, in host memory.
  Tensor late_output(std::string_view name) const;

  /// Runs once on the bound buffers, timing each layer by itself.
  std::vector<LayerTime> profile(void* stream = nullptr);
  /// Copies the inputs to the device, and gives each layer's median over `runs`. It replaces all shapes and bindings.
  std::vector<LayerTime> profile(const NamedTensors& inputs, int runs = 10);
  /// Copies the inputs to the device and times whole inferences. It replaces all shapes and bindings.
  BenchmarkResult benchmark(const NamedTensors& inputs, const BenchmarkOptions& options = {});

  /// Working memory held for the shapes last run, on all devices.
  std::uint64_t working_bytes() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace ingot
