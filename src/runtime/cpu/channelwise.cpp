#include <algorithm>
#include <limits>

#include "runtime/cpu/epilogue.h"
#include "runtime/cpu/sliding.h"

namespace ingot::cpu {
namespace {

constexpr Index kPixelsAtOnce = 32;

/// Pooling and depthwise convolution: windows in which channels do not mix, so that a vector holds several of them.
class Channelwise final : public ImageOperation {
 public:
  Channelwise(const Step& step, const Setting& setting)
      : kernels_(setting.kernels),
        epilogue_(step, setting),
        weights_(reinterpret_cast<const float*>(setting.weights)),
        image_(setting.bind(step.inputs[0])),
        result_(evaluate(step.shape, setting.bindings)),
        sliding_(step.window, image_, result_, setting.bindings),
        channels_(result_.back()),
        lines_(product_of(std::span(result_).first(result_.size() - 2))) {
    if (step.kind == Step::Kind::kPool) {
      const auto pool = from_datum<Pool>(step.attributes);
      largest_ = pool.kind == Pool::Kind::kMax;
      if (!largest_) count_taps(pool.counts_padding);
    }
    padding_.assign(channels_, largest_ ? -std::numeric_limits<float>::infinity() : 0);
    const auto& [depth, height, width] = sliding_.axes();
    slides3x3_ = weights_ != nullptr && step.window.rank() == 2 && height.size == 3 && width.size == 3 &&
                 width.dilation == 1 && width.stride <= 2;

    const Index pixels = slides3x3_ ? width.out : kPixelsAtOnce;
    reserve(epilogue_.is_staged() ? pixels * channels_ * kFloatBytes : 0);
    table_at_ = reserve(kPixelsAtOnce * sliding_.taps() * Index{sizeof(std::byte*)});
    epilogue_at_ = reserve(epilogue_.scratch_bytes());
    const Index vectors = lines_ * width.out * divide_up(channels_, kernels_.lanes);
    tasks_ = vectors == 0 ? 0 : setting.tasks_for(vectors * sliding_.taps());
  }

  void run(Frame frame, const Team& team) const override {
    team.for_each(tasks_, [&](Index task, std::byte* scratch) {
      if (slides3x3_) return run_lines(frame, Range{0, lines_}.part(task, tasks_), scratch);
      run_pixels(frame, Range{0, lines_ * sliding_.width()}.part(task, tasks_), scratch);
    });
  }

  void run_lines(Frame frame, Range lines, std::byte* scratch) const override {
    const Index width = sliding_.width();
    if (!slides3x3_) return run_pixels(frame, {lines.begin * width, lines.end * width}, scratch);
    for (Index line = lines.begin; line < lines.end; ++line) slide(frame, line, scratch);
  }

  Range input_lines(Range lines) const override { return sliding_.input_lines(lines); }

 private:
  // An average divides by the product of these, one from each axis.
  void count_taps(bool counts_padding) {
    for (const Sliding::Axis& axis : sliding_.axes()) {
      const Range counted = counts_padding ? Range{-axis.pad, axis.in + axis.pad_after} : Range{0, axis.in};
      std::vector<float>& counts = tap_counts_.emplace_back(axis.out);
      for (Index out = 0; out < axis.out; ++out) {
        for (Index tap = 0; tap < axis.size; ++tap) {
          const Index in = out * axis.stride + tap * axis.dilation - axis.pad;
          counts[out] += in >= counted.begin && in < counted.end ? 1 : 0;
        }
      }
    }
  }

  float average_scale(Index pixel) const {
    float count = 1;
    for (auto counts = tap_counts_.rbegin(); counts != tap_counts_.rend(); ++counts) {
      count *= (*counts)[pixel % counts->size()];
      pixel /= std::ssize(*counts);
    }
    return 1 / std::max(count, 1.0F);  // A dilated window can miss the image altogether.
  }

  void run_pixels(Frame frame, Range all, std::byte* scratch) const {
    auto* staging = reinterpret_cast<float*>(scratch);
    auto* table = reinterpret_cast<const std::byte**>(scratch + table_at_);
    float scales[kPixelsAtOnce];
    for (Index first = all.begin; first < all.end; first += kPixelsAtOnce) {
      const Range pixels = all.from(first, kPixelsAtOnce);
      sliding_.fill(image_.in(frame), pixels, reinterpret_cast<const std::byte*>(padding_.data()), table);
      WindowBlock block{table, sliding_.taps(), pixels.size(), channels_, largest_, weights_};
      if (!tap_counts_.empty()) {
        for (Index i = 0; i < pixels.size(); ++i) scales[i] = average_scale(first + i);
        block.scales = scales;
      }
      kernels_.window(block, epilogue_.sink(frame, first, 0, staging, channels_));
      epilogue_.finish(frame, pixels, {0, channels_}, staging, channels_, scratch + epilogue_at_);
    }
  }

  void slide(Frame frame, Index line, std::byte* scratch) const {
    const auto& [depth, height, width] = sliding_.axes();
    const std::byte* image = image_.in(frame) + line / height.out * sliding_.image_stride();
    DepthwiseLine job{{}, {}, width.in, width.out, width.stride, width.pad, channels_, weights_};
    for (int tap = 0; tap < 3; ++tap) {
      const Index y = line % height.out * height.stride + tap * height.dilation - height.pad;
      const bool inside = y >= 0 && y < height.in;
      job.lines[tap] = inside ? reinterpret_cast<const float*>(image + y * height.in_stride) : padding_.data();
      job.pixel_strides[tap] = inside ? width.in_stride / kFloatBytes : 0;
    }
    auto* staging = reinterpret_cast<float*>(scratch);
    const Range pixels{line * width.out, (line + 1) * width.out};
    kernels_.depthwise3x3(job, epilogue_.sink(frame, pixels.begin, 0, staging, channels_));
    epilogue_.finish(frame, pixels, {0, channels_}, staging, channels_, scratch + epilogue_at_);
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  const float* weights_;
  Strided image_;
  Dims result_;
  Sliding sliding_;
  Index channels_;
  Index lines_;
  bool largest_ = false;
  bool slides3x3_ = false;
  std::vector<std::vector<float>> tap_counts_;
  std::vector<float> padding_;
  Index tasks_ = 0;
  Index table_at_ = 0;
  Index epilogue_at_ = 0;
};

}  // namespace

std::unique_ptr<ImageOperation> make_channelwise(const Step& step, const Setting& setting) {
  return std::make_unique<Channelwise>(step, setting);
}

}  // namespace ingot::cpu
