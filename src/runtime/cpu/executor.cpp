#include "runtime/cpu/executor.h"

#include <exception>
#include <optional>

#include "base/host_budget.h"
#include "base/host_memory.h"
#include "runtime/cpu/pages.h"

namespace ingot::cpu {
namespace {

/// Below this it is not worth asking the system how much memory is left.
constexpr std::uint64_t kLargeArenaBytes = 64 << 20;

/// While there is an item for every thread, each takes whole items through the plan on its own, in its own arena.
/// The items left over, usually the only one, are each done by all threads together.
class PlanExecutor final : public Executor {
 public:
  PlanExecutor(const PackedPlan& packed, const ExecutorOptions& options)
      : packed_(packed),
        plan_(packed.plan),
        threads_(options.threads),
        budget_(options.device_memory_bytes),
        layer_names_(options.layer_names) {}

  void run(const Invocation& invocation) override { execute(invocation, nullptr); }

  std::vector<double> profile(const Invocation& invocation) override {
    // Threads that work alone time their own layers, so each counts for its share.
    std::vector<double> by_thread(static_cast<std::size_t>(plan_.layer_count) * (threads_ + 1));
    execute(invocation, by_thread.data());
    std::vector<double> times(by_thread.end() - plan_.layer_count, by_thread.end());
    for (std::size_t i = 0; i < times.size() * threads_; ++i) times[i % times.size()] += by_thread[i] / threads_;
    return times;
  }

  std::uint64_t arena_bytes() const override { return needed_bytes_; }

 private:
  void prepare(const Invocation& invocation) {
    static const Bindings kNone;
    const Bindings& bindings = invocation.bindings != nullptr ? *invocation.bindings : kNone;
    if (bindings_ == bindings) return;
    bindings_.reset();
    alone_.reset();
    together_.reset();

    items_ = plan_.items.evaluate(bindings);
    items_alone_ = threads_ > 1 ? items_ / threads_ * threads_ : 0;
    if (items_alone_ > 0) {
      alone_.emplace(packed_, bindings, 1);
      if (bytes_alone() > room_for(bytes_alone())) {
        alone_.reset();
        items_alone_ = 0;
      }
    }
    if (items_ > items_alone_) together_.emplace(packed_, bindings, threads_);
    claim_memory(bindings);

    frames_.assign(alone_ ? threads_ : 1, std::vector<std::byte*>(plan_.buffers.size()));
    slab_bytes_.assign(plan_.buffers.size(), 0);
    for (std::size_t i = 0; i < plan_.buffers.size(); ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.kind != Buffer::Kind::kArena) slab_bytes_[i] = buffer.bytes.evaluate(bindings);
      if (!buffer.constant) continue;
      for (auto& frame : frames_) frame[i] = static_cast<std::byte*>(const_cast<void*>(buffer.constant->data()));
    }
    bindings_ = bindings;
  }

  Index thread_bytes_alone() const { return alone_->arena_bytes() + alone_->scratch_bytes(); }
  std::uint64_t bytes_alone() const { return alone_ ? threads_ * thread_bytes_alone() : 0; }

  std::uint64_t room_for(std::uint64_t bytes) const {
    const bool is_large = bytes > std::max<std::uint64_t>(memory_.bytes(), kLargeArenaBytes);
    std::uint64_t room = is_large ? available_host_bytes() + memory_.bytes() : bytes;
    if (HostBudget* build = HostBudget::current()) room = std::min(room, build->spare_bytes() + memory_.bytes());
    return budget_ != 0 ? std::min(room, budget_) : room;
  }

  void claim_memory(const Bindings& bindings) {
    std::uint64_t bytes = together_ ? together_->arena_bytes() + threads_ * together_->scratch_bytes() : 0;
    if (const std::uint64_t room = room_for(bytes); bytes > room && together_->largest_buffer() >= 0) {
      const Buffer& largest = plan_.buffers[together_->largest_buffer()];
      throw arena_does_not_fit("host memory", bytes, room, largest.name, evaluate(largest.shape, bindings),
                               largest.bytes.evaluate(bindings));
    }
    bytes = std::max(bytes, bytes_alone());
    if (bytes > memory_.bytes() || (memory_.bytes() > kLargeArenaBytes && bytes < memory_.bytes() / 4)) {
      memory_ = {};
      memory_ = Pages(bytes);
    }
    needed_bytes_ = bytes;
  }

  void point_at_item(const Invocation& invocation, Index item, std::vector<std::byte*>& frame) const {
    for (std::size_t i = 0; i < frame.size(); ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.kind != Buffer::Kind::kInput && buffer.kind != Buffer::Kind::kOutput) continue;
      void* whole = buffer.kind == Buffer::Kind::kInput ? const_cast<void*>(invocation.inputs[buffer.index])
                                                        : invocation.outputs[buffer.index];
      frame[i] = static_cast<std::byte*>(whole) + item * slab_bytes_[i];
    }
  }

  void run_alone(const Invocation& invocation, ThreadPool* pool, double* times) {
    std::vector<std::exception_ptr> failures(threads_);
    const Team everyone{pool, memory_.data(), thread_bytes_alone()};
    everyone.for_each(items_alone_, [&](Index item, std::byte* memory) {
      const Index thread = (memory - everyone.scratch) / everyone.scratch_stride;
      try {
        alone_->place(memory, frames_[thread]);
        point_at_item(invocation, item, frames_[thread]);
        alone_->run(frames_[thread], Team{nullptr, memory + alone_->arena_bytes()},
                    times != nullptr ? times + thread * plan_.layer_count : nullptr, layer_names_);
      } catch (...) {
        failures[thread] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  void execute(const Invocation& invocation, double* times) {
    prepare(invocation);
    const ThreadPool::Lease pool = threads_ > 1 ? ThreadPool::lease(threads_) : nullptr;
    if (alone_) run_alone(invocation, pool.get(), times);
    if (!together_) return;
    together_->place(memory_.data(), frames_[0]);
    const Team team{pool.get(), memory_.data() + together_->arena_bytes(), together_->scratch_bytes()};
    for (Index item = items_alone_; item < items_; ++item) {
      point_at_item(invocation, item, frames_[0]);
      together_->run(frames_[0], team, times != nullptr ? times + Index{threads_} * plan_.layer_count : nullptr,
                     layer_names_);
    }
  }

  const PackedPlan& packed_;
  const Plan& plan_;
  int threads_;
  std::uint64_t budget_;
  std::vector<std::string> layer_names_;

  std::optional<Bindings> bindings_;  // Those that everything below was made for.
  Index items_ = 0;
  Index items_alone_ = 0;
  std::optional<Schedule> alone_;
  std::optional<Schedule> together_;
  std::vector<std::vector<std::byte*>> frames_;
  std::vector<Index> slab_bytes_;
  Pages memory_;
  std::uint64_t needed_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Executor> make_plan_executor(const PackedPlan& packed, const ExecutorOptions& options) {
  return std::make_unique<PlanExecutor>(packed, options);
}

}  // namespace ingot::cpu
