#include <algorithm>
#include <limits>
#include <list>

#include "base/error.h"
#include "base/nvtx.h"
#include "runtime/arena.h"
#include "runtime/cuda/launch_graph.h"
#include "runtime/cuda/profiler.h"

namespace ingot::cuda {
namespace {

constexpr std::size_t kMostShapes = 32;
/// Callers that alternate between a few sets of buffers get a graph for each. Beyond that the oldest is updated.
constexpr std::size_t kMostGraphsPerShape = 4;
/// An arena is given back when it is this much larger than needed, and more than twice as large.
constexpr std::uint64_t kMostIdleBytes = std::uint64_t{256} << 20;
constexpr std::uintptr_t kCallerAlignment = 16;

struct ShapeEntry {
  std::vector<std::int64_t> symbol_values;
  Schedule schedule;
  std::list<LaunchGraph> graphs;  ///< The most recently used first.
  std::vector<LaunchGraph> layer_graphs;
};

class GraphExecutor final : public Executor {
 public:
  GraphExecutor(const LoadedPlan& loaded, const ExecutorOptions& options)
      : loaded_(loaded),
        buffers_(loaded.plan.buffers),
        options_(options),
        bases_(loaded.weight_bases),
        symbol_values_(loaded.symbols.size()) {
    for (int index = 0; index < std::ssize(buffers_); ++index) {
      const Buffer::Kind kind = buffers_[index].kind;
      if (kind == Buffer::Kind::kInput || kind == Buffer::Kind::kOutput) caller_buffers_.push_back(index);
    }
  }

  void run(const Invocation& invocation) override {
    const ContextScope scope(*loaded_.gpu);
    const BoundSchedule bound = bind(invocation);
    if (bound.schedule.steps.empty()) return;
    if (is_capturing(invocation.stream)) {
      captured_ = true;
      add_to_capture(bound, invocation.stream);
    } else if (options_.nvtx_ranges) {
      launch_marked(bound, invocation.stream);
    } else {
      graph_for(bound).launch(invocation.stream);
    }
  }

  std::vector<double> profile(const Invocation& invocation) override {
    const ContextScope scope(*loaded_.gpu);
    if (is_capturing(invocation.stream)) {
      throw error(ErrorCode::kInvalidArgument, "a stream that is being captured cannot be profiled");
    }
    return profile_layers(bind(invocation), invocation.stream);
  }

  std::uint64_t arena_bytes() const override {
    std::uint64_t bytes = arena_.bytes() + counters_.bytes();
    for (const DeviceMemory& memory : held_for_captures_) bytes += memory.bytes();
    return bytes;
  }

  void give_back_device_memory() override {
    if (captured_) return;
    arena_ = {};
    shapes_.clear();
    placed_ = false;
  }

 private:
  BoundSchedule bind(const Invocation& invocation) {
    static const Bindings kNoBindings;
    select_shapes(invocation.bindings != nullptr ? *invocation.bindings : kNoBindings);
    const Schedule& schedule = shapes_.front().schedule;
    for (const int index : caller_buffers_) {
      const Buffer& buffer = buffers_[index];
      const bool input = buffer.kind == Buffer::Kind::kInput;
      ensure(buffer.index < (input ? std::ssize(invocation.inputs) : std::ssize(invocation.outputs)),
             "a stage is given all its inputs and outputs");
      const void* pointer = input ? invocation.inputs[buffer.index] : invocation.outputs[buffer.index];
      const bool usable = pointer != nullptr && reinterpret_cast<std::uintptr_t>(pointer) % kCallerAlignment == 0;
      if (!usable && schedule.buffer_bytes[index] > 0) {
        throw error(ErrorCode::kInvalidArgument, "the GPU memory of {} '{}' is {}", input ? "input" : "output",
                    buffer.name, pointer == nullptr ? "null" : "not aligned to 16 bytes");
      }
      bases_[index] = static_cast<char*>(const_cast<void*>(pointer));
    }
    return {loaded_, schedule, bases_, options_.dependent_launch};
  }

  /// Brings the entry for these shapes to the front, with memory for it.
  void select_shapes(const Bindings& bindings) {
    for (std::size_t i = 0; i < symbol_values_.size(); ++i) {
      const auto found = bindings.find(loaded_.symbols[i]);
      ensure(found != bindings.end(), "every symbol of a GPU stage is bound");
      symbol_values_[i] = found->second;
    }
    const auto entry = std::ranges::find(shapes_, symbol_values_, &ShapeEntry::symbol_values);
    if (entry == shapes_.begin() && placed_) return;
    placed_ = false;
    if (entry != shapes_.end()) {
      shapes_.splice(shapes_.begin(), shapes_, entry);
    } else {
      shapes_.push_front(
          {symbol_values_, make_schedule(loaded_.plan, bindings, options_.shares_budget ? 0 : budget())});
      if (shapes_.size() > kMostShapes) shapes_.pop_back();
    }
    reserve_counters(shapes_.front().schedule);
    reserve_arena(shapes_.front());
    place_buffers(shapes_.front().schedule);
    placed_ = true;
  }

  /// For the arena: what the option leaves beside all else that the context holds.
  std::uint64_t budget() const {
    const std::uint64_t total = options_.device_memory_bytes;
    if (total == 0) return std::numeric_limits<std::uint64_t>::max();
    const std::uint64_t held =
        options_.device_bytes_held ? options_.device_bytes_held() : loaded_.weights.bytes() + arena_bytes();
    return total - std::min(total, held - arena_.bytes());
  }

  /// Freeing waits for work in flight. Memory that a caller's captured graph refers to must stay, though.
  void give_back(DeviceMemory& memory) {
    if (captured_) held_for_captures_.push_back(std::move(memory));
    memory = {};
  }

  bool try_to_allocate(std::uint64_t bytes) {
    if (bytes > budget()) return false;
    try {
      arena_ = DeviceMemory(bytes);
      return true;
    } catch (const Error& failure) {
      if (failure.code() != ErrorCode::kOutOfMemory) throw;
      return false;
    }
  }

  void tighten(ShapeEntry& entry) const {
    entry.graphs.clear();
    entry.layer_graphs.clear();
    entry.schedule = make_schedule(loaded_.plan, entry.schedule.bindings, 0);
  }

  void reserve_arena(ShapeEntry& entry) {
    const std::uint64_t needed = entry.schedule.arena_bytes;
    const std::uint64_t held = arena_.bytes();
    const bool wasteful = !captured_ && held > needed + std::max(needed, kMostIdleBytes);
    if (needed <= held && !wasteful) return;
    if (needed > budget()) tighten(entry);
    if (entry.schedule.arena_bytes <= budget()) {
      give_back(arena_);
      // Shapes that grow tend to grow again, as a decoder's do.
      const bool grows = held > 0 && held < needed && needed < kMostIdleBytes && !options_.shares_budget;
      if (grows && try_to_allocate(needed + needed / 2)) return;
      if (try_to_allocate(entry.schedule.arena_bytes)) return;
      tighten(entry);
      if (try_to_allocate(entry.schedule.arena_bytes)) return;
    }
    const Schedule& schedule = entry.schedule;
    const Buffer& largest = buffers_[schedule.largest_buffer];
    throw arena_does_not_fit(
        "GPU memory", schedule.arena_bytes, std::min(budget(), require_device().free_memory_bytes + arena_.bytes()),
        largest.name, evaluate(largest.shape, schedule.bindings), schedule.buffer_bytes[schedule.largest_buffer]);
  }

  void reserve_counters(const Schedule& schedule) {
    std::uint64_t counter_bytes = 0;
    for (std::size_t index = 0; index < buffers_.size(); ++index) {
      if (buffers_[index].kind != Buffer::Kind::kCounters) continue;
      counter_bytes += padded_buffer_bytes(schedule.buffer_bytes[index]);
    }
    if (counter_bytes > counters_.bytes()) {
      give_back(counters_);
      DeviceMemory counters(counter_bytes);
      const Stream stream;
      fill(counters.data(), 0, counter_bytes, stream.handle());
      stream.synchronize();
      counters_ = std::move(counters);
    }
  }

  void place_buffers(const Schedule& schedule) {
    char* next_counters = static_cast<char*>(counters_.data());
    for (std::size_t index = 0; index < buffers_.size(); ++index) {
      if (buffers_[index].kind == Buffer::Kind::kArena) {
        bases_[index] = static_cast<char*>(arena_.data()) + schedule.arena_offsets[index];
      } else if (buffers_[index].kind == Buffer::Kind::kCounters) {
        bases_[index] = next_counters;
        next_counters += padded_buffer_bytes(schedule.buffer_bytes[index]);
      }
    }
  }

  const LaunchGraph& graph_for(const BoundSchedule& bound) {
    std::list<LaunchGraph>& graphs = shapes_.front().graphs;
    auto graph = std::ranges::find_if(
        graphs, [&](const LaunchGraph& candidate) { return std::ranges::equal(candidate.bases(), bases_); });
    if (graph == graphs.end()) {
      if (graphs.size() < kMostGraphsPerShape) return graphs.emplace_front(bound);
      (--graph)->rebind(bound);
    }
    graphs.splice(graphs.begin(), graphs, graph);
    return *graph;
  }

  /// A profiler gives a range the kernels that were launched within it, so each layer needs a graph of its own.
  void launch_marked(const BoundSchedule& bound, void* stream) {
    const std::vector<int> ends = layer_ends(bound.schedule);
    std::vector<LaunchGraph>& graphs = shapes_.front().layer_graphs;
    if (graphs.size() != ends.size() || !std::ranges::equal(graphs.front().bases(), bases_)) {
      graphs.clear();
      for (std::size_t i = 0; i < ends.size(); ++i) graphs.emplace_back(bound, i == 0 ? 0 : ends[i - 1], ends[i]);
    }
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const NvtxRange range(options_.layer_names, bound.schedule.steps[ends[i] - 1].launch->layer);
      graphs[i].launch(stream);
    }
  }

  const LoadedPlan& loaded_;
  const std::vector<Buffer>& buffers_;
  ExecutorOptions options_;
  std::vector<int> caller_buffers_;
  std::vector<char*> bases_;
  std::vector<std::int64_t> symbol_values_;
  DeviceMemory arena_;
  DeviceMemory counters_;
  std::vector<DeviceMemory> held_for_captures_;
  std::list<ShapeEntry> shapes_;  ///< The most recently used first.
  bool placed_ = false;           ///< Whether `bases_` is right for the first of `shapes_`.
  bool captured_ = false;
};

}  // namespace

std::unique_ptr<Executor> make_graph_executor(const LoadedPlan& loaded, const ExecutorOptions& options) {
  return std::make_unique<GraphExecutor>(loaded, options);
}

}  // namespace ingot::cuda
