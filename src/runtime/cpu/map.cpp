#include <limits>

#include "runtime/cpu/program.h"

namespace ingot::cpu {
namespace {

float identity_of(Combine combine) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (combine == Combine::kMax) return -kInfinity;
  if (combine == Combine::kMin) return kInfinity;
  return combine == Combine::kProduct ? 1 : 0;
}

/// A program with no anchor: pointwise work, and possibly a reduction.
class Map final : public Operation {
 public:
  Map(const Step& step, const Setting& setting) : kernels_(setting.kernels), program_(step, setting, false) {
    reserve(program_.scratch_bytes());
    const Index work = program_.rows() * program_.columns() * std::ssize(program_.code()) / kMaxLanes;
    tasks_ = setting.tasks_for(work);
    splits_rows_ = program_.rows() >= 4 * tasks_ || program_.rows() * kMaxLanes > program_.columns();
    for (const Program::Code& code : program_.code()) {
      if (code.combine != Combine::kReplace) plan_reduction(code, setting);
    }
  }

  void run(Frame frame, const Team& team) const override {
    if (reduction_ == nullptr) return run_tasks(frame, team);
    auto* results = reinterpret_cast<float*>(frame[reduction_->access.buffer]);
    const float identity = identity_of(reduction_->combine);
    std::fill_n(results, result_count_, identity);
    if (!folds_apart_) return run_tasks(frame, team);

    // Each task folds into its own copy of the results. The copies lie in the first thread's scratch memory, and are
    // merged in a fixed order so that rounding does not depend on timing.
    const Index stride = pad_to(result_count_, kMaxLanes);
    auto* copies = reinterpret_cast<float*>(team.scratch + copies_at_);
    team.for_each(tasks_, [&](Index task, std::byte* scratch) {
      const std::span own_frame(reinterpret_cast<std::byte**>(scratch + frame_at_), frame.size());
      std::copy(frame.begin(), frame.end(), own_frame.begin());
      own_frame[reduction_->access.buffer] = reinterpret_cast<std::byte*>(copies + task * stride);
      std::fill_n(copies + task * stride, result_count_, identity);
      run_task(own_frame, task, scratch);
    });
    kernels_.accumulate(reduction_->combine, {copies, stride}, tasks_, result_count_, false, results, 0);
  }

 private:
  void plan_reduction(const Program::Code& code, const Setting& setting) {
    reduction_ = &code;
    result_count_ = setting.plan.buffers[code.access.buffer].bytes.evaluate(setting.bindings) / kFloatBytes;
    if (tasks_ == 1) return;
    const Dims& shape = program_.shape();
    const Dims& strides = code.access.strides;
    Index kept_rows = 1;
    for (std::size_t axis = 0; axis + 1 < shape.size() && strides[axis] != 0; ++axis) kept_rows *= shape[axis];
    if (kept_rows >= 4 * Index{setting.threads} || kept_rows % setting.threads == 0) {
      splits_rows_ = true;
      row_grain_ = program_.rows() / kept_rows;
    } else if (splits_rows_ || strides.back() == 0) {
      folds_apart_ = true;
      tasks_ = std::min<Index>(tasks_, setting.threads);
      frame_at_ = reserve(std::ssize(setting.plan.buffers) * Index{sizeof(std::byte*)});
      copies_at_ = reserve(tasks_ * pad_to(result_count_, kMaxLanes) * kFloatBytes);
    }
  }

  void run_tasks(Frame frame, const Team& team) const {
    team.for_each(tasks_, [&](Index task, std::byte* scratch) { run_task(frame, task, scratch); });
  }

  void run_task(Frame frame, Index task, std::byte* scratch) const {
    const Range rows{0, program_.rows()};
    const Range columns{0, program_.columns()};
    program_.run(frame, splits_rows_ ? rows.part(task, tasks_, row_grain_) : rows,
                 splits_rows_ ? columns : columns.part(task, tasks_, kMaxLanes), {}, scratch);
  }

  const Kernels& kernels_;
  Program program_;
  Index tasks_ = 1;
  bool splits_rows_ = true;
  Index row_grain_ = 1;

  const Program::Code* reduction_ = nullptr;
  Index result_count_ = 0;
  bool folds_apart_ = false;
  Index frame_at_ = 0;
  Index copies_at_ = 0;
};

}  // namespace

std::unique_ptr<Operation> make_map(const Step& step, const Setting& setting) {
  return std::make_unique<Map>(step, setting);
}

}  // namespace ingot::cpu
