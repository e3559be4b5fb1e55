#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "graph/ops/pointwise.h"

namespace ingot::cpu {

using Index = std::int64_t;

/// Floats in the widest vector of any instruction set. Plans that pad to it suit them all.
inline constexpr Index kMaxLanes = 16;
inline constexpr Index kMaxPanelColumns = 4 * kMaxLanes;
/// Rows that the matrix kernel keeps in registers.
inline constexpr Index kTileRows = 6;
/// Quantised activations are held as unsigned bytes around this value, which is what x86's dot product wants.
inline constexpr int kQuantizedZero = 128;

/// Where a heavy kernel's results go, and what it does to them while they are in registers:
/// `clamp(leaky(x + bias[column] + addend[row][column]))`. Pointers are to row 0 and column 0 of the block in hand.
struct Sink {
  std::byte* out = nullptr;
  Index out_stride = 0;  ///< In bytes.
  const float* bias = nullptr;
  const std::byte* addend = nullptr;
  Index addend_stride = 0;
  bool leaks = false;
  bool clamps = false;
  float slope = 1;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  /// Not zero where the elements are quantised, which only `Kernels::rescale` handles.
  float out_scale = 0;
  float addend_scale = 0;
  /// Likewise, where results stay floats but are rounded as if quantised.
  float rounding_scale = 0;

  static Sink plain(void* out, Index stride) { return {static_cast<std::byte*>(out), stride * Index{sizeof(float)}}; }
};

/// Some rows times one panel of packed weights. Depth is counted in words: one float, or four quantised values.
struct Block {
  /// Row r reads `depth` words from `table[tap * table_stride + r] + offset` for each tap in turn.
  const std::byte* const* table = nullptr;
  Index table_stride = 0;
  Index offset = 0;
  Index taps = 1;
  Index depth = 0;
  Index rows = 0;
  Index columns = 0;
  /// [taps][depth][columns, rounded up to whole vectors].
  const std::byte* weights = nullptr;
  /// Sums to go on from, in whole vectors, or null.
  const void* initial = nullptr;
  Index initial_stride = 0;  ///< In words.
  /// How much to fetch into the cache meanwhile, from `prefetch` on, or else from the end of `weights`.
  Index prefetch_bytes = 0;
  const std::byte* prefetch = nullptr;
  /// Whether the sink's rows are likely to be far from the core, and worth fetching while the sums are taken.
  bool fetches_results = false;
};

/// Rows of floats that a pointwise kernel reads.
struct Operand {
  const float* data = nullptr;
  Index stride = 0;
  /// Column i is at `i & mask`. With a mask of zero each row is one whole vector of equal elements.
  Index mask = -1;
};

using PointwiseKernel = void (*)(const Operand* operands, Index rows, Index columns, float* out, Index out_stride);

enum class Combine { kReplace, kSum, kMax, kMin, kProduct };

/// One output line of a 3x3 depthwise convolution.
struct DepthwiseLine {
  const float* lines[3] = {};
  Index pixel_strides[3] = {};  ///< Zero for a line of padding.
  Index width = 0;
  Index out_width = 0;
  Index stride = 1;  ///< 1 or 2.
  Index pad = 0;
  Index channels = 0;
  const float* weights = nullptr;  ///< [tap][channels, rounded up to kMaxLanes].
};

/// Windows of any shape over pixels whose channels are contiguous.
struct WindowBlock {
  const std::byte* const* table = nullptr;  ///< [tap][pixel].
  Index taps = 0;
  Index pixels = 0;
  Index channels = 0;
  bool largest = false;            ///< Otherwise a sum.
  const float* weights = nullptr;  ///< As in DepthwiseLine, or null.
  const float* scales = nullptr;   ///< One for each pixel, or null.
};

/// Winograd's transforms for a tile of `size` x `size` results. Channels come in whole vectors.
struct WinogradKernels {
  /// From [depth][tap][width] to [depth][width] at `out + p * position_stride`, for each position p.
  void (*transform_weights)(const float* filters, Index depth, Index width, float* out, Index position_stride);
  /// Pixel p is at `table[p * table_stride]`, and position p goes to `out + p * position_stride`.
  void (*transform_input)(const std::byte* const* table, Index table_stride, Index channels, float* out,
                          Index position_stride);
  /// Result (y, x), for y below `height` and x below `width`, goes to the sink's row `y * line + x`.
  void (*transform_output)(const float* in, Index position_stride, Index channels, Index height, Index width,
                           Index line, const Sink& sink);
};

/// F(4x4, 3x3) interpolates at 0, these two, their negatives and infinity. They round far less than 1 and 2 do.
inline constexpr float kWinogradInner = 0.625F;
inline constexpr float kWinogradOuter = 1.5F;

using MultiplyKernel = void (*)(const Block& block, const Sink& sink);

/// The inner loops, compiled once for each instruction set.
struct Kernels {
  const char* name;
  Index lanes;
  Index panel_columns;

  MultiplyKernel multiply;
  /// Leaves int32 sums in a plain sink, in whole vectors.
  MultiplyKernel multiply_quantized;
  /// What that kernel leaves added to every activation. The caller takes it off through `Block::initial`.
  int quantized_offset;
  /// Finishes those sums: each is multiplied by its column's scale.
  void (*rescale)(const std::int32_t* sums, Index stride, const float* scales, Index rows, Index columns,
                  const Sink& sink);

  /// Null for a function that has no vector form.
  PointwiseKernel (*pointwise)(Fn fn);
  /// Folds rows into `out[row * out_stride + column]`, or with `across` each row into `out[row * out_stride]`.
  void (*accumulate)(Combine combine, const Operand& in, Index rows, Index columns, bool across, float* out,
                     Index out_stride);
  void (*quantize)(const float* in, Index count, float scale, std::uint8_t* out);
  void (*dequantize)(const std::uint8_t* in, Index count, float scale, float* out);
  /// Turns x into exp(y - max y), where y = scale * x + bias, and returns the sum. `bias` may be null.
  float (*exponentiate)(float* row, Index count, float scale, const float* bias);
  /// The weighted sum of the runs of floats that begin at these offsets.
  void (*blend)(const float* in, const Index* offsets, const float* weights, Index taps, Index count, float* out);

  void (*depthwise3x3)(const DepthwiseLine& line, const Sink& sink);
  void (*window)(const WindowBlock& block, const Sink& sink);
  WinogradKernels winograd2;
  WinogradKernels winograd4;
  bool has_byte_dot_product = false;

  const WinogradKernels& winograd(Index size) const { return size == 2 ? winograd2 : winograd4; }
};

/// Every set that this processor can run, the fastest last.
const std::vector<Kernels>& supported_kernels();
/// The fastest, or the one that the environment variable INGOT_CPU_ISA names.
const Kernels& chosen_kernels();

}  // namespace ingot::cpu
