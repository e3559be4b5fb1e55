#include <cstring>

#include "graph/ops/resize.h"
#include "runtime/cpu/operation.h"

namespace ingot::cpu {
namespace {

/// Walks a shape in runs along its last axis, keeping three offsets: into the source, into the result, and the index
/// along the one axis that is looked up rather than walked.
class Walk {
 public:
  struct Offsets {
    Index from = 0;
    Index to = 0;
    Index index = 0;
  };

  /// `axis` is -1 if there is none.
  Walk(const Strided& from, const Strided& to, int axis, const Setting& setting)
      : shape_(to.shape), from_(from.strides), to_(to.strides), index_(shape_.size()) {
    if (axis >= 0) {
      from_[axis] = 0;
      index_[axis] = 1;
    }
    collapse(shape_, {&from_, &to_, &index_});
    lengthen_rows(shape_, {&from_, &to_, &index_});
    const Index element_bytes = size_of(to.dtype);
    contiguous_ = from_.back() == element_bytes && to_.back() == element_bytes && index_.back() == 0;
    const Index count = product_of(shape_);
    rows_ = count == 0 ? 0 : count / shape_.back();
    tasks_ = count == 0 ? 0 : setting.tasks_for(contiguous_ ? count / 4 : count);
  }

  bool is_contiguous() const { return contiguous_; }
  Offsets steps() const { return {from_.back(), to_.back(), index_.back()}; }

  /// Calls `body(offsets, count)` for each run.
  template <class Body>
  void for_runs(const Team& team, const Body& body) const {
    const std::size_t inner = shape_.size() - 2;
    const auto outer_shape = std::span(shape_).first(inner);
    team.for_each(tasks_, [&](Index task, std::byte* /*scratch*/) {
      Range rows{0, rows_};
      Range columns{0, shape_.back()};
      Range& split = rows_ >= 4 * tasks_ ? rows : columns;
      split = split.part(task, tasks_);
      // A transposition goes in squares, so that the cache lines on both sides are used in full.
      const Index height = contiguous_ ? rows.size() : kSquare;
      const Index width = contiguous_ ? columns.size() : kSquare * kSquare / std::min(kSquare, shape_[inner]);
      for (Index row = rows.begin; row < rows.end;) {
        const Index outer = row / shape_[inner];
        const Range lines = Range{0, shape_[inner]}.from(row % shape_[inner], std::min(height, rows.end - row));
        const auto offset = [&](const Dims& strides, Index column) {
          return offset_of(outer, outer_shape, strides) + lines.begin * strides[inner] + column * strides.back();
        };
        for (Index column = columns.begin; column < columns.end; column += width) {
          Offsets at{offset(from_, column), offset(to_, column), offset(index_, column)};
          for (Index line = 0; line < lines.size(); ++line) {
            body(at, columns.from(column, width).size());
            at = {at.from + from_[inner], at.to + to_[inner], at.index + index_[inner]};
          }
        }
        row += lines.size();
      }
    });
  }

 private:
  static constexpr Index kSquare = 32;

  Dims shape_;
  Dims from_;
  Dims to_;
  Dims index_;
  bool contiguous_ = false;
  Index rows_ = 0;
  Index tasks_ = 0;
};

using Mover = void (*)(const std::byte* from, Index from_stride, std::byte* to, Index to_stride, Index count);

template <int kBytes>
void move_elements(const std::byte* from, Index from_stride, std::byte* to, Index to_stride, Index count) {
  if (from_stride == kBytes && to_stride == kBytes) {
    std::memcpy(to, from, count * kBytes);
    return;
  }
#pragma GCC unroll 4
  for (Index i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, kBytes);
}

Mover mover_for(DType dtype) {
  const int bytes = size_of(dtype);
  if (bytes <= 2) return bytes == 1 ? &move_elements<1> : &move_elements<2>;
  return bytes == 4 ? &move_elements<4> : &move_elements<8>;
}

class Movement : public Operation {
 protected:
  Movement(const Step& step, const Setting& setting, int axis)
      : from_(setting.bind(step.inputs[0])), to_(setting.bind(step.outputs[0])), walk_(from_, to_, axis, setting) {}

  Strided from_;
  Strided to_;
  Walk walk_;
};

class Copying final : public Movement {
 public:
  Copying(const Step& step, const Setting& setting) : Movement(step, setting, -1) {}

  void run(Frame frame, const Team& team) const override {
    const Mover move = mover_for(to_.dtype);
    const Walk::Offsets step = walk_.steps();
    walk_.for_runs(team, [&](const Walk::Offsets& at, Index count) {
      move(from_.in(frame) + at.from, step.from, to_.in(frame) + at.to, step.to, count);
    });
  }
};

class Gathering final : public Movement {
 public:
  Gathering(const Step& step, const Setting& setting)
      : Movement(step, setting, step.axis), indices_(setting.bind(step.inputs[1])), axis_(step.axis) {}

  void run(Frame frame, const Team& team) const override {
    const Mover move = mover_for(to_.dtype);
    const Walk::Offsets step = walk_.steps();
    const std::byte* indices = indices_.in(frame);
    const Index extent = from_.shape[axis_];
    walk_.for_runs(team, [&](const Walk::Offsets& at, Index count) {
      const Index run = step.index == 0 ? count : 1;
      for (Index i = 0; i < count; i += run) {
        const Index position = at.index + i * step.index;
        const Index given = indices_.dtype == DType::kInt64 ? reinterpret_cast<const std::int64_t*>(indices)[position]
                                                            : reinterpret_cast<const std::int32_t*>(indices)[position];
        const Index index = std::clamp<Index>(given < 0 ? given + extent : given, 0, extent - 1);
        move(from_.in(frame) + at.from + i * step.from + index * from_.strides[axis_], step.from,
             to_.in(frame) + at.to + i * step.to, step.to, run);
      }
    });
  }

 private:
  Strided indices_;
  int axis_;
};

class Resampling final : public Movement {
 public:
  Resampling(const Step& step, const Setting& setting) : Movement(step, setting, step.axis), kernels_(setting.kernels) {
    const auto resize = from_datum<Resize>(step.attributes);
    const Index from = from_.shape[step.axis];
    const Index to = to_.shape[step.axis];
    for (Index i = 0; i < to; ++i) {
      for (const ResizeTap& tap : from > 0 ? resize.taps(0, from, to, i) : std::vector<ResizeTap>()) {
        offsets_.push_back(tap.position * from_.strides[step.axis] / kFloatBytes);
        weights_.push_back(static_cast<float>(tap.weight));
      }
      first_taps_.push_back(std::ssize(offsets_));
    }
  }

  void run(Frame frame, const Team& team) const override {
    const Walk::Offsets step = walk_.steps();
    walk_.for_runs(team, [&](const Walk::Offsets& at, Index count) {
      const auto* from = reinterpret_cast<const float*>(from_.in(frame) + at.from);
      auto* to = reinterpret_cast<float*>(to_.in(frame) + at.to);
      if (walk_.is_contiguous()) {
        const Index first = first_taps_[at.index];
        return kernels_.blend(from, offsets_.data() + first, weights_.data() + first, first_taps_[at.index + 1] - first,
                              count, to);
      }
      for (Index i = 0, index = at.index; i < count; ++i, index += step.index) {
        float sum = 0;
        for (Index tap = first_taps_[index]; tap < first_taps_[index + 1]; ++tap) {
          sum += weights_[tap] * from[offsets_[tap]];
        }
        *to = sum;
        from += step.from / kFloatBytes;
        to += step.to / kFloatBytes;
      }
    });
  }

 private:
  const Kernels& kernels_;
  Dims first_taps_{0};  // For each index of the result, and then the end.
  Dims offsets_;
  std::vector<float> weights_;
};

}  // namespace

std::unique_ptr<Operation> make_copy(const Step& step, const Setting& setting) {
  return std::make_unique<Copying>(step, setting);
}

std::unique_ptr<Operation> make_gather(const Step& step, const Setting& setting) {
  return std::make_unique<Gathering>(step, setting);
}

std::unique_ptr<Operation> make_resize(const Step& step, const Setting& setting) {
  return std::make_unique<Resampling>(step, setting);
}

}  // namespace ingot::cpu
