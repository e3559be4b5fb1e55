#include <cstring>

#include "runtime/cpu/operation.h"

namespace ingot::cpu {
namespace {

/// What a band may hold between its steps, to stay in the second-level cache beside their weights.
constexpr Index kBandBytes = 128 << 10;

class Chain final : public Operation {
 public:
  Chain(std::span<const Step> steps, std::vector<std::unique_ptr<ImageOperation>> links, const Setting& setting)
      : links_(std::move(links)) {
    Index link_scratch = 0;
    for (const auto& link : links_) link_scratch = std::max(link_scratch, link->scratch_bytes());
    reserve(link_scratch);
    frame_at_ = reserve(std::ssize(setting.plan.buffers) * Index{sizeof(std::byte*)});
    progress_at_ = reserve(std::ssize(links_) * Index{sizeof(Progress)});

    const Dims result = evaluate(steps.back().shape, setting.bindings);
    height_ = result[1];
    lines_ = result[0] * height_;
    // Each task works out the lines above its first anew, so there are few tasks.
    tasks_ =
        setting.threads * std::clamp<Index>(lines_ / (Index{28} * setting.threads), 1, setting.threads > 1 ? 4 : 1);

    bands_.resize(steps.size() - 1);
    Index bytes_per_line = 0;
    for (Index i = std::ssize(bands_) - 1, ratio = 1; i >= 0; --i) {
      const View& image = steps[i + 1].inputs[0];
      bands_[i].buffer = image.buffer;
      bands_[i].line_bytes = setting.bind(image).strides[1];
      ratio *= steps[i + 1].window.stride[0];
      bytes_per_line += ratio * bands_[i].line_bytes;
    }
    band_lines_ = std::clamp<Index>(kBandBytes / std::max<Index>(bytes_per_line, 1), 2, std::max<Index>(height_, 2));
    for (Index i = std::ssize(bands_) - 1, lines = band_lines_; i >= 0; --i) {
      const Window& window = steps[i + 1].window;
      lines = (lines - 1) * window.stride[0] + (window.size[0] - 1) * window.dilation[0] + 1;
      bands_[i].at = reserve(lines * bands_[i].line_bytes + kMaxLanes);
    }
  }

  void run(Frame frame, const Team& team) const override {
    team.for_each(tasks_, [&](Index task, std::byte* scratch) {
      const std::span own_frame(reinterpret_cast<std::byte**>(scratch + frame_at_), frame.size());
      std::copy(frame.begin(), frame.end(), own_frame.begin());
      auto* progress = reinterpret_cast<Progress*>(scratch + progress_at_);
      std::fill_n(progress, links_.size(), Progress{});
      const Range share = Range{0, lines_}.part(task, tasks_);
      for (Index line = share.begin; line < share.end;) {
        const Range lines = share.from(line, std::min(band_lines_, height_ - line % height_));
        advance(own_frame, lines, progress, scratch);
        line = lines.end;
      }
    });
  }

 private:
  /// Stands in for the buffer between two steps, with only the lines that are needed now.
  struct Band {
    int buffer = 0;
    Index line_bytes = 0;
    Index at = 0;
  };
  struct Progress {
    Range held;
    Range fresh;
  };

  void advance(std::span<std::byte*> frame, Range lines, Progress* progress, std::byte* scratch) const {
    progress[bands_.size()].fresh = lines;
    for (Index i = std::ssize(bands_) - 1; i >= 0; --i) {
      const Band& band = bands_[i];
      Range& held = progress[i].held;
      progress[i].fresh = {};
      if (progress[i + 1].fresh.size() == 0) continue;
      const Range needed = links_[i + 1]->input_lines(progress[i + 1].fresh);
      const Index kept = std::max<Index>(held.end - needed.begin, 0);
      std::byte* memory = scratch + band.at;
      if (kept > 0)
        std::memmove(memory, memory + (needed.begin - held.begin) * band.line_bytes, kept * band.line_bytes);
      progress[i].fresh = {needed.begin + kept, needed.end};
      held = needed;
      frame[band.buffer] = memory - needed.begin * band.line_bytes;
    }
    for (std::size_t i = 0; i < links_.size(); ++i) links_[i]->run_lines(frame, progress[i].fresh, scratch);
  }

  std::vector<std::unique_ptr<ImageOperation>> links_;
  std::vector<Band> bands_;
  Index height_ = 0;
  Index lines_ = 0;
  Index band_lines_ = 0;
  Index tasks_ = 1;
  Index frame_at_ = 0;
  Index progress_at_ = 0;
};

}  // namespace

std::unique_ptr<Operation> make_chain(std::span<const Step> steps, std::vector<std::unique_ptr<ImageOperation>> links,
                                      const Setting& setting) {
  return std::make_unique<Chain>(steps, std::move(links), setting);
}

}  // namespace ingot::cpu
