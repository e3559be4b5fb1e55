#include "runtime/cpu/product.h"

#include "runtime/cpu/epilogue.h"
#include "runtime/cpu/packing.h"
#include "runtime/cpu/sliding.h"

namespace ingot::cpu {
namespace {

constexpr Index kPieceWords = 384;
/// Weights larger than this are taken to come from beyond the second-level cache each time they are used.
constexpr Index kCachedWeightBytes = 256 << 10;

/// Groups of rows, each times one of a stack of packed matrices: the common part of convolution and matrix product.
class Product {
 public:
  struct Group {
    Index matrix = 0;
    Index first_row = 0;  ///< Where its results lie among the epilogue's rows and columns.
    Index first_column = 0;
  };

  Product(const Step& step, const Setting& setting, Index groups, Index rows)
      : kernels_(setting.kernels),
        layout_(step, setting.kernels, setting.bindings),
        epilogue_(step, setting, layout_.is_quantized()),
        packed_(setting.weights),
        padding_(std::max(layout_.words(), kernels_.panel_columns) * kFloatBytes,
                 static_cast<std::byte>(layout_.is_quantized() ? kQuantizedZero : 0)),
        groups_(groups),
        rows_(rows),
        block_rows_(pad_to(step.tactic.block_rows, kTileRows)) {
    if (packed_ == nullptr) {
      source_ = setting.bind(step.inputs[1]);
      workspace_ = setting.bind(step.outputs[0]);
    }
    if (groups_ * rows_ * layout_.columns() > 0) share_out(setting);
  }
  virtual ~Product() = default;

 protected:
  virtual Group group(Index index) const = 0;
  /// As `Sliding::fill` does.
  virtual void fill(Frame frame, Index group, Range rows, const std::byte** table) const = 0;

  const std::byte* padding() const { return padding_.data(); }
  Index scratch_needed() const { return 2 * sums_bytes() + table_bytes() + epilogue_.scratch_bytes(); }

  void multiply_all(Frame frame, const Team& team) const {
    const Index panels = layout_.panels();
    if (packed_ == nullptr) {
      team.for_each(layout_.matrices() * panels, [&](Index task, std::byte* /*scratch*/) {
        layout_.pack(source_.in(frame), task / panels, task % panels, workspace_.in(frame));
      });
    }
    const Index pieces = row_parts_ * panel_parts_;
    team.for_each(tasks_, [&](Index task, std::byte* scratch) {
      const Range share = Range{0, groups_ * pieces}.part(task, tasks_);
      for (Index i = share.begin; i < share.end; ++i) {
        const Index piece = i % pieces;
        const Index row_part = panels_outermost_ ? piece % row_parts_ : piece / panel_parts_;
        const Index panel_part = panels_outermost_ ? piece / row_parts_ : piece % panel_parts_;
        multiply(frame, i / pieces, Range{0, rows_}.part(row_part, row_parts_, kTileRows),
                 Range{0, panels}.part(panel_part, panel_parts_), scratch);
      }
    });
  }

  void multiply_rows(Frame frame, Range rows, std::byte* scratch) const {
    for (Index index = 0; index < groups_; ++index) multiply(frame, index, rows, {0, layout_.panels()}, scratch);
  }

 private:
  Index sums_bytes() const { return block_rows_ * kernels_.panel_columns * kFloatBytes; }
  Index table_bytes() const { return pad_to(block_rows_ * layout_.taps() * Index{sizeof(std::byte*)}, 64); }

  // Threads divide the larger operand between them, and each reads all of the smaller one.
  void share_out(const Setting& setting) {
    const Index panels = layout_.panels();
    const Index tiles = divide_up(rows_, kTileRows);
    const Index depth = layout_.taps() * layout_.words() + 8;
    const Index work = groups_ * rows_ * divide_up(layout_.columns(), kernels_.lanes) * depth;
    const Index wanted = divide_up(setting.tasks_for(work), groups_);
    panels_outermost_ = layout_.columns() * layout_.taps() > rows_;
    if (panels_outermost_) {
      panel_parts_ = std::min(panels, wanted);
      // More pieces than panels only if threads would otherwise stand idle, since each piece reads its weights anew.
      if (wanted > panels && panels % setting.threads != 0) row_parts_ = std::min(tiles, divide_up(wanted, panels));
    } else {
      row_parts_ = std::min(tiles, wanted);
      if (divide_up(rows_, row_parts_) < block_rows_ / 2 && layout_.bytes() > kCachedWeightBytes) {
        row_parts_ = std::min(row_parts_, pad_to(divide_up(rows_, block_rows_), setting.threads));
      }
      panel_parts_ = std::min(panels, divide_up(wanted, row_parts_));
    }
    tasks_ = std::min(groups_ * row_parts_ * panel_parts_, groups_ > 1 ? setting.tasks_for(work) : Index{1} << 30);
  }

  void multiply(Frame frame, Index index, Range all_rows, Range panels, std::byte* scratch) const {
    const Group where = group(index);
    const std::byte* weights = packed_ != nullptr ? packed_ : workspace_.in(frame);
    const Index stride = kernels_.panel_columns;
    const bool streams = packed_ != nullptr || layout_.bytes() > kCachedWeightBytes;
    std::byte* partial = scratch;
    auto* staging = reinterpret_cast<float*>(scratch + sums_bytes());
    auto* table = reinterpret_cast<const std::byte**>(scratch + 2 * sums_bytes());
    scratch += 2 * sums_bytes() + table_bytes();

    const Index blocks = divide_up(all_rows.size(), block_rows_);
    for (Index part = 0; part < blocks; ++part) {
      const Range rows = all_rows.part(part, blocks, kTileRows);
      const bool fetches = streams && (part == 0 || layout_.bytes() > kCachedWeightBytes);
      fill(frame, index, rows, table);
      for (Index panel = panels.begin; panel < panels.end; ++panel) {
        const Range columns = layout_.columns_of(panel);
        Block block{table,
                    rows.size(),
                    0,
                    layout_.taps(),
                    layout_.words(),
                    rows.size(),
                    columns.size(),
                    weights + layout_.panel_offset(where.matrix, panel)};
        if (block.depth == 0) {  // A sum of nothing is one product of zeros.
          std::fill_n(table, rows.size(), padding());
          block.taps = block.depth = 1;
          block.weights = padding();
        }
        const Range out_rows{where.first_row + rows.begin, where.first_row + rows.end};
        const Range out_columns{where.first_column + columns.begin, where.first_column + columns.end};
        const Sink sink = epilogue_.sink(frame, out_rows.begin, out_columns.begin, staging, stride);
        if (layout_.is_quantized()) {
          block.initial = weights + layout_.first_sums_offset(where.matrix, panel);
          multiply_deep(kernels_, kernels_.multiply_quantized, block, Sink::plain(partial, stride), partial, fetches);
          kernels_.rescale(reinterpret_cast<const std::int32_t*>(partial), stride,
                           reinterpret_cast<const float*>(weights + layout_.scales_offset(where.matrix, panel)),
                           rows.size(), columns.size(), sink);
        } else {
          block.fetches_results = true;
          multiply_deep(kernels_, kernels_.multiply, block, sink, partial, fetches);
        }
        epilogue_.finish(frame, out_rows, out_columns, staging, stride, scratch);
      }
    }
  }

  const Kernels& kernels_;
  WeightLayout layout_;
  Epilogue epilogue_;
  const std::byte* packed_;
  Strided source_;
  Strided workspace_;
  std::vector<std::byte> padding_;
  Index groups_;
  Index rows_;  // In each group.
  Index block_rows_;

  Index row_parts_ = 1;
  Index panel_parts_ = 1;
  bool panels_outermost_ = false;
  Index tasks_ = 0;
};

Index count_of(const Shape& shape, std::size_t first, std::size_t end, const Bindings& bindings) {
  return product_of(std::span<const Index>(evaluate(shape, bindings)).subspan(first, end - first));
}

class Convolution final : public ImageOperation, Product {
 public:
  Convolution(const Step& step, const Setting& setting)
      : Product(step, setting, step.inputs[1].shape[0].evaluate(setting.bindings),
                count_of(step.shape, 0, step.shape.size() - 1, setting.bindings)),
        image_(setting.bind(step.inputs[0])),
        sliding_(step.window, image_, evaluate(step.shape, setting.bindings), setting.bindings,
                 step.kind == Step::Kind::kConvTranspose),
        group_in_bytes_(step.inputs[1].shape.back().evaluate(setting.bindings) * size_of(image_.dtype)),
        group_columns_(step.inputs[1].shape[1].evaluate(setting.bindings)) {
    reserve(scratch_needed());
  }

  void run(Frame frame, const Team& team) const override { multiply_all(frame, team); }
  void run_lines(Frame frame, Range lines, std::byte* scratch) const override {
    multiply_rows(frame, {lines.begin * sliding_.width(), lines.end * sliding_.width()}, scratch);
  }
  Range input_lines(Range lines) const override { return sliding_.input_lines(lines); }

 private:
  Group group(Index index) const override { return {index, 0, index * group_columns_}; }
  void fill(Frame frame, Index group, Range rows, const std::byte** table) const override {
    sliding_.fill(image_.in(frame) + group * group_in_bytes_, rows, padding(), table);
  }

  Strided image_;
  Sliding sliding_;
  Index group_in_bytes_;
  Index group_columns_;
};

class MatrixProduct final : public Operation, Product {
 public:
  MatrixProduct(const Step& step, const Setting& setting)
      : Product(step, setting, count_of(step.shape, 0, step.axis, setting.bindings),
                count_of(step.shape, step.axis, step.shape.size() - 1, setting.bindings)),
        left_(setting.bind(step.inputs[0])),
        batch_(left_.shape.begin(), left_.shape.begin() + step.axis),
        matrix_strides_(step.axis),
        row_shape_(left_.shape.begin() + step.axis, left_.shape.end()),
        row_strides_(left_.strides.begin() + step.axis, left_.strides.end()) {
    reserve(scratch_needed());
    collapse(row_shape_, {&row_strides_}, 1);
    row_shape_.pop_back();
    const Dims stack = evaluate(step.inputs[1].shape, setting.bindings);
    for (Index axis = step.axis - 1, matrices = 1; axis >= 0; matrices *= stack[axis--]) {
      matrix_strides_[axis] = stack[axis] == 1 ? 0 : matrices;
    }
  }

  void run(Frame frame, const Team& team) const override { multiply_all(frame, team); }

 private:
  Group group(Index index) const override {
    return {offset_of(index, batch_, matrix_strides_), index * product_of(row_shape_), 0};
  }
  void fill(Frame frame, Index group, Range rows, const std::byte** table) const override {
    const std::byte* first = left_.in(frame) + offset_of(group, batch_, left_.strides);
    for (Index row = rows.begin; row < rows.end; ++row) *table++ = first + offset_of(row, row_shape_, row_strides_);
  }

  Strided left_;
  Dims batch_;
  Dims matrix_strides_;
  Dims row_shape_;
  Dims row_strides_;
};

}  // namespace

void multiply_deep(const Kernels& kernels, MultiplyKernel multiply, const Block& block, const Sink& sink, void* partial,
                   bool streams) {
  const Index word_bytes = pad_to(block.columns, kernels.lanes) * kFloatBytes;
  const auto pieces_of = [](Index words) { return std::max<Index>(1, (words + kPieceWords / 2) / kPieceWords); };
  const Index depth_parts = pieces_of(block.depth);
  const Index tap_parts = depth_parts > 1 ? block.taps : std::min(block.taps, pieces_of(block.taps * block.depth));
  const Sink unfinished = Sink::plain(partial, kernels.panel_columns);
  Block piece = block;
  for (Index tap_part = 0; tap_part < tap_parts; ++tap_part) {
    const Range taps = Range{0, block.taps}.part(tap_part, tap_parts);
    piece.table = block.table + taps.begin * block.table_stride;
    piece.taps = taps.size();
    for (Index depth_part = 0; depth_part < depth_parts; ++depth_part) {
      const Range depth = Range{0, block.depth}.part(depth_part, depth_parts);
      piece.offset = block.offset + depth.begin * kFloatBytes;
      piece.depth = depth.size();
      const Index bytes = piece.taps * piece.depth * word_bytes;
      piece.prefetch_bytes = streams ? bytes : 0;
      const bool is_last = tap_part + 1 == tap_parts && depth_part + 1 == depth_parts;
      piece.columns = is_last ? block.columns : word_bytes / kFloatBytes;
      piece.fetches_results = is_last && block.fetches_results;
      multiply(piece, is_last ? sink : unfinished);
      piece.weights += bytes;
      piece.initial = partial;
      piece.initial_stride = kernels.panel_columns;
    }
  }
}

std::unique_ptr<ImageOperation> make_conv(const Step& step, const Setting& setting) {
  return std::make_unique<Convolution>(step, setting);
}

std::unique_ptr<Operation> make_matmul(const Step& step, const Setting& setting) {
  return std::make_unique<MatrixProduct>(step, setting);
}

}  // namespace ingot::cpu
