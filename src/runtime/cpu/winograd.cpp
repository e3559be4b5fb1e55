#include <numeric>

#include "runtime/cpu/epilogue.h"
#include "runtime/cpu/packing.h"
#include "runtime/cpu/product.h"
#include "runtime/cpu/sliding.h"

namespace ingot::cpu {
namespace {

/// Compact weights are transformed for so many input channels at a time, which stay in the core's own cache.
constexpr Index kSliceDepth = 64;

/// A 3x3 convolution as one matrix product for each position of a transformed tile. A task takes a block of tiles
/// through all three phases, so that nothing transformed leaves its core's cache.
class Winograd final : public Operation {
 public:
  Winograd(const Step& step, const Setting& setting)
      : kernels_(setting.kernels),
        size_(step.tactic.winograd),
        positions_((size_ + 2) * (size_ + 2)),
        transforms_(kernels_.winograd(size_)),
        compact_(step.tactic.compact_weights),
        layout_(step, kernels_, setting.bindings),
        epilogue_(step, setting),
        weights_(setting.weights),
        image_(setting.bind(step.inputs[0])),
        result_(evaluate(step.shape, setting.bindings)),
        grid_{result_[0], divide_up(result_[1], size_), divide_up(result_[2], size_)},
        sliding_(tile_window(step.window), image_, grid_, setting.bindings),
        padding_(layout_.words()),
        slice_depth_(compact_ ? std::min(kSliceDepth, layout_.words()) : layout_.words()),
        tiles_(product_of(grid_)) {
    if (tiles_ == 0) return;
    // Dividing the panels repeats the input transform, and dividing the tiles repeats the reading of the weights.
    const Index threads = setting.threads;
    blocks_ = divide_up(tiles_, pad_to(step.tactic.block_rows, kTileRows));
    if (blocks_ % threads != 0 && blocks_ < 8 * threads) {
      if (compact_ && blocks_ < threads && layout_.panels() >= threads) {
        panel_parts_ = threads / std::gcd(threads, blocks_);
      } else if (tiles_ >= 3 * kTileRows * threads) {
        blocks_ = pad_to(blocks_, threads);
      } else {
        panel_parts_ = std::min(layout_.panels(), divide_up(threads, blocks_));
        blocks_ = std::min(divide_up(tiles_, kTileRows), std::max(blocks_, threads / panel_parts_));
      }
    }
    const Index rows = divide_up(tiles_, blocks_);
    // One vector more keeps the positions out of each other's cache sets.
    inputs_stride_ = rows * slice_depth_ + kMaxLanes;
    products_stride_ = rows * kernels_.panel_columns + kMaxLanes;
    weights_stride_ = slice_depth_ * kernels_.panel_columns + kMaxLanes;
    reserve(divide_up(layout_.words(), slice_depth_) * positions_ * inputs_stride_ * kFloatBytes);
    weights_at_ = reserve(compact_ ? positions_ * weights_stride_ * kFloatBytes : 0);
    products_at_ = reserve(positions_ * products_stride_ * kFloatBytes);
    table_at_ = reserve(positions_ * rows * Index{sizeof(std::byte*)});
    staging_at_ = reserve(epilogue_.is_staged() ? size_ * result_[2] * kernels_.panel_columns * kFloatBytes : 0);
    epilogue_at_ = reserve(epilogue_.scratch_bytes());
  }

  void run(Frame frame, const Team& team) const override {
    team.for_each(blocks_ * panel_parts_, [&](Index task, std::byte* scratch) {
      run_block(frame, Range{0, tiles_}.part(task % blocks_, blocks_),
                Range{0, layout_.panels()}.part(task / blocks_, panel_parts_), scratch);
    });
  }

 private:
  Window tile_window(Window window) const {
    window.size = {size_ + 2, size_ + 2};
    window.stride = {size_, size_};
    return window;
  }

  /// Leaves [slice][position][tile][channel] in the scratch memory, and a table of the first position's tiles.
  void transform_inputs(Frame frame, Range tiles, std::byte* scratch) const {
    const Index count = tiles.size();
    const Range channels{0, layout_.words()};
    auto* table = reinterpret_cast<const std::byte**>(scratch + table_at_);
    sliding_.fill(image_.in(frame), tiles, reinterpret_cast<const std::byte*>(padding_.data()), table);
    auto* inputs = reinterpret_cast<float*>(scratch);
    for (Index first = 0; first < channels.end; first += slice_depth_, inputs += positions_ * inputs_stride_) {
      for (Index i = 0; first > 0 && i < positions_ * count; ++i) table[i] += slice_depth_ * kFloatBytes;
      for (Index i = 0; i < count; ++i) {
        transforms_.transform_input(table + i, count, channels.from(first, slice_depth_).size(),
                                    inputs + i * slice_depth_, inputs_stride_);
      }
    }
    for (Index i = 0; i < count; ++i) table[i] = scratch + i * slice_depth_ * kFloatBytes;
  }

  void multiply_transformed(Block block, float* sums) const {
    for (Index position = 0; position < positions_; ++position, sums += products_stride_) {
      multiply_deep(kernels_, kernels_.multiply, block, Sink::plain(sums, kernels_.panel_columns), sums, true);
      block.offset += inputs_stride_ * kFloatBytes;
      block.weights += block.depth * block.columns * kFloatBytes;
    }
  }

  void multiply_compact(Block block, float* products, std::byte* scratch) const {
    const Range channels{0, block.depth};
    const std::byte* filters = block.weights;
    auto* transformed = reinterpret_cast<float*>(scratch + weights_at_);
    block.initial_stride = kernels_.panel_columns;
    for (Index first = 0; first < channels.end; first += slice_depth_) {
      block.depth = channels.from(first, slice_depth_).size();
      transforms_.transform_weights(reinterpret_cast<const float*>(filters), block.depth, block.columns, transformed,
                                    weights_stride_);
      const Index slice_bytes = 9 * block.depth * block.columns * kFloatBytes;
      filters += slice_bytes;
      block.prefetch_bytes = block.rows * slice_depth_ * kFloatBytes;
      for (Index position = 0; position < positions_; ++position) {
        // Each position fetches its share of the next filters, and the next position's inputs: their rows are too
        // short for the processor to foresee.
        const Range share = Range{0, slice_bytes}.part(position, positions_, 64);
        for (Index at = share.begin; at < share.end; at += 64) __builtin_prefetch(filters + at, 0, 2);
        block.prefetch = scratch + block.offset + inputs_stride_ * kFloatBytes;
        float* sums = products + position * products_stride_;
        block.weights = reinterpret_cast<const std::byte*>(transformed + position * weights_stride_);
        block.initial = first > 0 ? sums : nullptr;
        kernels_.multiply(block, Sink::plain(sums, kernels_.panel_columns));
        block.offset += inputs_stride_ * kFloatBytes;
      }
    }
  }

  void run_block(Frame frame, Range tiles, Range panels, std::byte* scratch) const {
    transform_inputs(frame, tiles, scratch);
    const auto* table = reinterpret_cast<const std::byte**>(scratch + table_at_);
    auto* products = reinterpret_cast<float*>(scratch + products_at_);
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Range columns = layout_.columns_of(panel);
      const std::byte* weights = weights_ + layout_.panel_offset(0, panel);
      const Block block{table, 0, 0, 1, layout_.words(), tiles.size(), columns.size(), weights};
      if (compact_) {
        multiply_compact(block, products, scratch);
      } else {
        multiply_transformed(block, products);
      }
      for (Index tile = tiles.begin; tile < tiles.end;) {
        const Range run = Range{0, grid_[2]}.from(tile % grid_[2], tiles.end - tile);
        deliver(frame, products + (tile - tiles.begin) * kernels_.panel_columns, tile / grid_[2], run, columns,
                scratch);
        tile += run.size();
      }
    }
  }

  /// Finishes a run of tiles in one line of the grid.
  void deliver(Frame frame, const float* products, Index grid_line, Range run, Range columns,
               std::byte* scratch) const {
    const Index stride = kernels_.panel_columns;
    const Index width = result_[2];
    const Range lines = Range{0, result_[1]}.from(grid_line % grid_[1] * size_, size_);
    const Index first_row = (grid_line / grid_[1] * result_[1] + lines.begin) * width;
    const Range pixels = Range{0, width}.from(run.begin * size_, run.size() * size_);
    auto* staging = reinterpret_cast<float*>(scratch + staging_at_);
    for (Index x = pixels.begin; x < pixels.end; x += size_, products += stride) {
      const Sink sink = epilogue_.sink(frame, first_row + x, columns.begin, staging + x * stride, stride);
      transforms_.transform_output(products, products_stride_, columns.size(), lines.size(), width - x, width, sink);
    }
    for (Index y = 0; y < lines.size(); ++y) {
      const Index row = first_row + y * width;
      epilogue_.finish(frame, {row + pixels.begin, row + pixels.end}, columns,
                       staging + (y * width + pixels.begin) * stride, stride, scratch + epilogue_at_);
    }
  }

  const Kernels& kernels_;
  Index size_;
  Index positions_;
  WinogradKernels transforms_;
  bool compact_;
  WeightLayout layout_;
  Epilogue epilogue_;
  const std::byte* weights_;
  Strided image_;
  Dims result_;
  Dims grid_;  // Of tiles: batch, height and width.
  Sliding sliding_;
  std::vector<float> padding_;
  Index slice_depth_;
  Index tiles_;

  Index blocks_ = 0;
  Index panel_parts_ = 1;
  Index inputs_stride_ = 0;
  Index products_stride_ = 0;
  Index weights_stride_ = 0;
  Index weights_at_ = 0;
  Index products_at_ = 0;
  Index table_at_ = 0;
  Index staging_at_ = 0;
  Index epilogue_at_ = 0;
};

}  // namespace

std::unique_ptr<Operation> make_winograd(const Step& step, const Setting& setting) {
  return std::make_unique<Winograd>(step, setting);
}

}  // namespace ingot::cpu
