#pragma once

#include <memory>

#include "graph/ops/window.h"
#include "targets/cuda/lowering/weights.h"

namespace ingot::cuda {

/// A tensor seen as a stack of matrices: each of the three is a row-major index over some of its axes.
struct Matrices {
  Place place;
  Shape shape;
  std::vector<int> batch, rows, depth;

  Space space(int vector_index = 2, int width = 1) const { return {shape, {batch, rows, depth}, vector_index, width}; }
  /// Whether the depth is contiguous, in aligned chunks of 16 bytes of this storage.
  bool is_chunked(const Storage& storage) const;
  /// Whether the batches and the rows each have a single stride, as a tensor map needs.
  bool is_regular() const;
};

/// A copy in this storage, with the depth padded by zeros to whole chunks, and the rows interleaved in whole groups of
/// 32 if asked. It adds a launch and a workspace to the tactic.
Matrices pack_matrices(const StageContext& stage, Tactic& tactic, const Matrices& source, const Storage& storage,
                       bool interleaved = false);

/// A convolution in at most two dimensions, or a matrix product, as rows times columns summed over taps and channels.
struct Product {
  Site site;
  Extent batches = 1, rows = 1, columns = 1, channels = 1;
  /// The batches are a convolution's groups.
  bool grouped = false;
  /// Two-dimensional. Without it, a row of `a` is a row of the product; with it, a row of `a` is a pixel.
  std::optional<Window> window;
  Shape input_extent, output_extent;
  Matrices a, b;
  std::optional<Weights> weights;
  /// The result as {batch, row, column}.
  Space result;

  std::int64_t taps() const { return window ? element_count(window->size) : 1; }
  Storage element() const { return site.narrowed(0); }
  int element_bytes() const { return size_of(element().dtype); }
  Rescale rescale() const;
  /// The channels of a tap once they are padded to whole chunks.
  Extent chunked_channels() const { return round_up(channels, 16 / element_bytes()); }

  /// Whether there can be results while the image is empty, which no tensor map can describe.
  bool may_be_all_padding() const;
  /// Whether `a` can be read where it lies.
  bool reads_a_in_place(bool needs_regular) const;
  /// `a` or a packed copy of it. With a window, the place is [image, channel, y, x].
  Matrices readable_a(Tactic& tactic, bool needs_regular) const;
  /// The second operand as [batch, interleaved column, depth], with `tap_channels` in each tap.
  Place packed_b(Tactic& tactic, const Extent& tap_channels) const;
  /// The time of the launches that those two add.
  double packing_microseconds(bool needs_regular) const;

  /// What both product kernels read of Config.
  void configure(KernelWriter& kernel) const;
};

/// The window of a convolution in one or two dimensions, as one in two.
Window planar(const Window& window);
/// How much input this many neighbouring results need along an axis.
std::int64_t input_span(const Window& window, int axis, std::int64_t count);
/// The coordinates {image, channel, y, x} of a tensor with one or two spatial axes.
Space planar_space(const Shape& shape, int width = 1);
/// What the kernels that unroll a planar window read of Config.
void set_planar_window(KernelWriter& kernel, const Window& window, const Space& input, const Space& output);
/// The result of a convolution as {nothing, pixel, channel}, in vectors of eight channels.
Space pixels_by_channels(const Shape& shape);

/// Any matrix product, or a convolution whose operands lie in memory and that the tiled kernels could run.
std::optional<Product> describe_product(const Site& site);
/// Whether the tiled kernels take its types and extents.
bool suits_tiles(const Product& product);

/// How many groups of 32 columns a warp can fetch operands ahead for, with this many registers to spare.
int groups_ahead(const BodyWriter& stores, int slabs, int columns, int spare_registers);

/// The inbox of kernels/cluster_exchange.cuh, for a tile that this many blocks split.
inline int exchange_bytes(int rows, int columns, int split) {
  return (split - 1) * static_cast<int>(ceil_div(rows / 8 * columns / 32, split)) * 1024;
}

/// The map of [batch, row, depth]. Batches that are all the same matrix become one.
TensorMap tile_map(KernelWriter& kernel, const Matrices& operand, int box_rows, int row_bytes);
/// The map of a place [image, channel, y, x], as yet without its box.
TensorMap image_map(KernelWriter& kernel, const Place& image, int row_bytes);

using SharedProduct = std::shared_ptr<const Product>;
void list_tiled_products(const SharedProduct& product, Candidates& candidates);
void list_hopper_products(const SharedProduct& product, Candidates& candidates);
/// `pool`, if not null, is a max pooling for the same kernel to do.
void list_patch_convs(const SharedProduct& product, const Site* pool, Candidates& candidates);

}  // namespace ingot::cuda
