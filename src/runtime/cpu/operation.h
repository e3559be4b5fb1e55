#pragma once

#include <memory>
#include <vector>

#include "runtime/cpu/strided.h"
#include "runtime/cpu/thread_pool.h"

namespace ingot::cpu {

/// The threads that work on one operation, each with its own scratch memory.
struct Team {
  ThreadPool* pool = nullptr;  ///< Null for the caller alone.
  std::byte* scratch = nullptr;
  Index scratch_stride = 0;

  /// Calls `body(task, scratch)` for each task.
  template <class Body>
  void for_each(Index tasks, const Body& body) const {
    const FlushDenormals flush;
    if (pool == nullptr || tasks <= 1) {
      for (Index task = 0; task < tasks; ++task) body(task, scratch);
      return;
    }
    const auto call = [&](Index task, int thread) { body(task, scratch + thread * scratch_stride); };
    const auto erased = [](const void* context, Index task, int thread) {
      (*static_cast<const decltype(call)*>(context))(task, thread);
    };
    pool->run(tasks, erased, &call);
  }
};

/// What an operation is made for.
struct Setting {
  const Plan& plan;
  const Kernels& kernels;
  const Bindings& bindings;
  int threads = 1;
  /// The step's constant weights in packed form, or null.
  const std::byte* weights = nullptr;

  Strided bind(const View& view) const { return {view, bindings}; }
  /// How many tasks to make of about this many vector instructions: a few for each thread, but none so short that
  /// handing it over costs more than doing it.
  Index tasks_for(Index work) const {
    const Index worthwhile = std::clamp<Index>(work / 4096, 1, threads == 1 ? 1 : 4 * threads);
    return worthwhile < threads ? worthwhile : worthwhile / threads * threads;
  }
};

/// A step, with its loops laid out for particular extents.
class Operation {
 public:
  virtual ~Operation() = default;
  virtual void run(Frame frame, const Team& team) const = 0;
  /// For each thread.
  Index scratch_bytes() const { return scratch_bytes_; }

 protected:
  /// Sets scratch memory aside, and returns its offset.
  Index reserve(Index bytes) {
    const Index offset = scratch_bytes_;
    scratch_bytes_ += pad_to(bytes, 64);
    return offset;
  }

 private:
  Index scratch_bytes_ = 0;
};

/// An operation on images that can also work on a few lines at a time. Lines are numbered on through the batch.
class ImageOperation : public Operation {
 public:
  virtual void run_lines(Frame frame, Range lines, std::byte* scratch) const = 0;
  /// What these lines of one image read.
  virtual Range input_lines(Range lines) const = 0;
};

std::unique_ptr<Operation> make_map(const Step& step, const Setting& setting);
std::unique_ptr<Operation> make_copy(const Step& step, const Setting& setting);
std::unique_ptr<Operation> make_gather(const Step& step, const Setting& setting);
std::unique_ptr<Operation> make_resize(const Step& step, const Setting& setting);
std::unique_ptr<Operation> make_matmul(const Step& step, const Setting& setting);
std::unique_ptr<Operation> make_attention(const Step& step, const Setting& setting);
std::unique_ptr<Operation> make_winograd(const Step& step, const Setting& setting);
std::unique_ptr<Operation> make_reference(const Step& step, const Setting& setting);
std::unique_ptr<ImageOperation> make_conv(const Step& step, const Setting& setting);
/// Pooling or a depthwise convolution.
std::unique_ptr<ImageOperation> make_channelwise(const Step& step, const Setting& setting);
/// Runs chained steps band by band, with what passes between them in scratch memory.
std::unique_ptr<Operation> make_chain(std::span<const Step> steps, std::vector<std::unique_ptr<ImageOperation>> links,
                                      const Setting& setting);

}  // namespace ingot::cpu
