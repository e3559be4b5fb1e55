#include "targets/cuda/lowering/product.h"

#include <algorithm>

#include "graph/ops/matmul.h"
#include "targets/cuda/lowering/contraction.h"
#include "targets/cuda/lowering/map.h"

namespace ingot::cuda {
namespace {

/// TF32 is stored as plain floats.
Storage in_memory(Storage storage) {
  storage.tf32 = false;
  return storage;
}

std::vector<int> without(std::vector<int> axes, int axis) {
  std::erase(axes, axis);
  return axes;
}

Product describe_matmul(const Site& site) {
  const Node& node = site.anchor();
  const Shape& shape = node.output()->shape();
  const int rank = static_cast<int>(shape.size());
  const auto broadcast = [&](int operand) {
    const Shape& own = node.input(operand)->shape();
    Shape full(shape.begin(), shape.end() - 2);
    full.insert(full.end(), own.end() - 2, own.end());
    const Place& place = site.place(node.input(operand));
    return Matrices{place.viewed(place.layout.expanded(full)), full, axis_range(0, rank - 2), {rank - 2}, {rank - 1}};
  };
  Product product{site};
  product.a = broadcast(0);
  product.b = broadcast(1);
  if (!node.as<MatMul>()->transpose_b) std::swap(product.b.rows, product.b.depth);

  // Against a single matrix, the whole stack is one tall matrix, whose rows are best taken in their order in memory.
  const Factors b_batches = product.b.place.layout.merged(product.b.batch);
  if (std::ranges::all_of(b_batches, [](const Factor& factor) { return factor.stride == 0; })) {
    product.a.rows = without(product.a.place.layout.order(), rank - 1);
    product.a.batch.clear();
    product.b.batch.clear();
  }
  product.result = {shape, {product.a.batch, product.a.rows, {rank - 1}}, 2, 8};
  product.batches = product.result.extent(0);
  product.rows = product.result.extent(1);
  product.columns = shape.back();
  product.channels = product.a.shape.back();
  return product;
}

std::optional<Product> describe_conv(const Site& site) {
  const Node& node = site.anchor();
  const Conv& conv = *node.as<Conv>();
  const Shape& input = node.input(0)->shape();
  const Shape& output = node.output()->shape();
  const int rank = static_cast<int>(input.size());
  const bool pointwise = is_pointwise(node);
  if (site.computes(0) || (rank > 4 && !pointwise)) return std::nullopt;

  Product product{site};
  product.result = pixels_by_channels(output);
  product.batches = conv.groups;
  product.grouped = conv.groups > 1;
  product.rows = product.result.extent(1);
  product.columns = floor_div(output[1], conv.groups);
  product.channels = floor_div(input[1], conv.groups);
  product.a = {site.place(node.input(0)), input, {}, without(axis_range(0, rank), 1), {1}};
  product.b = {site.place(node.input(1)), node.input(1)->shape(), {}, {0}, without(channels_last(rank), 0)};
  if (!pointwise) {
    product.window = planar(conv.window);
    product.input_extent = {rank == 4 ? input[2] : 1, input.back()};
    product.output_extent = {rank == 4 ? output[2] : 1, output.back()};
  }
  return product;
}

}  // namespace

bool Matrices::is_chunked(const Storage& storage) const {
  return place.storage == in_memory(storage) && place.layout.stride(depth) == Extent(1) &&
         moves_as_vectors(place, depth, 16 / size_of(storage.dtype));
}

bool Matrices::is_regular() const {
  const auto batch_stride = place.layout.stride(batch);
  const auto row_stride = place.layout.stride(rows);
  return batch_stride && row_stride && batch_stride->bounds().min >= 0 && row_stride->bounds().min > 0;
}

Matrices pack_matrices(const StageContext& stage, Tactic& tactic, const Matrices& source, const Storage& storage,
                       bool interleaved) {
  constexpr int kThreads = 256;
  const int chunk = 16 / size_of(storage.dtype);
  const Space whole = source.space();
  const Shape shape{whole.extent(0), round_up(whole.extent(1), interleaved ? 32 : 1), round_up(whole.extent(2), chunk)};
  const Place packed = add_own_buffer(tactic, Buffer::Kind::kArena, "a packed operand", in_memory(storage), shape);
  const int width = widest_vector(source.place, source.depth, std::min(chunk, 8));
  const Factors depth = source.place.layout.merged(source.depth);

  KernelWriter kernel = stage.kernel(tactic);
  add_place_reader(stage, kernel, "x", source.place, source.space(2, width));
  kernel.set_type("Element", stored_type(packed.storage));
  kernel.set("kThreads", kThreads);
  kernel.set("kWidth", width);
  kernel.set_flag("kInterleaved", interleaved);
  kernel.set_flag("kRowsFirst", !depth.empty() && depth.back().stride != 1);
  kernel.set_number("inverse_scale", 1 / storage.scale);
  kernel.set_extent("batches", shape[0]);
  kernel.set_extent("rows", whole.extent(1));
  kernel.set_extent("packed_rows", shape[1]);
  kernel.set_extent("depth", whole.extent(2));
  kernel.set_pointer("packed", packed, true);
  const Extent chunks = shape[0] * shape[1] * ceil_div(whole.extent(2), Extent(chunk));
  kernel.counts_to(chunks);
  kernel.finish("pack_operand", "pack_operand.cuh", "pack_operand<Config>(args)",
                {{ceil_div(chunks, Extent(kThreads))}, kThreads});
  return {packed, shape, {0}, {1}, {2}};
}

Window planar(const Window& window) {
  if (window.rank() == 2) return window;
  return {{1, window.size[0]},
          {1, window.stride[0]},
          {1, window.dilation[0]},
          {0, window.pad_before[0]},
          {0, window.pad_after[0]}};
}

std::int64_t input_span(const Window& window, int axis, std::int64_t count) {
  return (count - 1) * window.stride[axis] + (window.size[axis] - 1) * window.dilation[axis] + 1;
}

Space planar_space(const Shape& shape, int width) {
  Space space = Space::by_axis(shape, 1, width);
  if (shape.size() == 3) space.indices.insert(space.indices.begin() + 2, std::vector<int>{});
  return space;
}

void set_planar_window(KernelWriter& kernel, const Window& window, const Space& input, const Space& output) {
  kernel.set("kHeight", window.size[0]);
  kernel.set("kBreadth", window.size[1]);
  kernel.set("kStrideY", window.stride[0]);
  kernel.set("kStrideX", window.stride[1]);
  kernel.set("kDilationY", window.dilation[0]);
  kernel.set("kDilationX", window.dilation[1]);
  kernel.set_extent("batches", output.extent(0));
  kernel.set_extents("pad_before", window.pad_before);
  kernel.set_extents("input_extent", {input.extent(2), input.extent(3)});
  kernel.set_extents("output_extent", {output.extent(2), output.extent(3)});
}

Space pixels_by_channels(const Shape& shape) {
  return {shape, {{}, without(axis_range(0, static_cast<int>(shape.size())), 1), {1}}, 2, 8};
}

Rescale Product::rescale() const {
  return weights ? weights->rescale(element().scale) : Rescale{element().scale * site.narrowed(1).scale};
}

bool Product::may_be_all_padding() const {
  for (int axis = 0; window && axis < 2; ++axis) {
    const Extent padding = window->pad_before[axis] + window->pad_after[axis];
    const std::int64_t reach = (window->size[axis] - 1) * window->dilation[axis];
    if (input_extent[axis].bounds().min < 1 && padding.bounds().max > reach) return true;
  }
  return false;
}

bool Product::reads_a_in_place(bool needs_regular) const {
  if (!a.is_chunked(element())) return false;
  if (!window) return !needs_regular || a.is_regular();
  return std::ranges::all_of(a.rows, [&](int axis) {
    const auto stride = a.place.layout.stride({axis});
    return stride && stride->bounds().min > 0;
  });
}

Matrices Product::readable_a(Tactic& tactic, bool needs_regular) const {
  const bool in_place = reads_a_in_place(needs_regular);
  Matrices readable = in_place ? a : pack_matrices(*site.stage, tactic, a, element());
  if (window && !in_place) {
    const Shape pixels{a.shape[0], input_extent[0], input_extent[1], readable.shape[2]};
    readable.place.layout = Layout::dense(pixels).transposed({0, 3, 1, 2});
  } else if (window && a.shape.size() == 3) {
    readable.place.layout.axes.insert(readable.place.layout.axes.begin() + 2, Factors{});
  }
  return readable;
}

Place Product::packed_b(Tactic& tactic, const Extent& tap_channels) const {
  if (weights) return weights->pack_for_fragments(tactic, tap_channels.constant());
  return pack_matrices(*site.stage, tactic, b, site.narrowed(1), true).place;
}

double Product::packing_microseconds(bool needs_regular) const {
  const auto packing = [&](const Matrices& operand) {
    const Space whole = operand.space();
    return streaming_estimate(site.gpu(), whole.extent(0) * whole.extent(1) * whole.extent(2) * (3 * element_bytes()));
  };
  return (reads_a_in_place(needs_regular) ? 0 : packing(a)) + (weights ? 0 : packing(b));
}

void Product::configure(KernelWriter& kernel) const {
  kernel.set_type("Element", stored_type(element()));
  kernel.set_flag("kBatched", batches != 1);
  kernel.set_flag("kGrouped", grouped);
  kernel.set_flag("kWindowed", window.has_value());
  kernel.set_flag("kConstantB", weights.has_value());
  kernel.set_extent("batches", batches);
  kernel.set_extent("rows", rows);
  kernel.set_extent("columns", columns);
  kernel.set_extent("channels", chunked_channels());
  kernel.set("kTaps", taps());
  if (!window) return;
  for (int axis = 0; axis < 2; ++axis)
    kernel.counts_to(input_extent[axis] + window->pad_before[axis] + window->pad_after[axis]);
  kernel.set_extents("size", to_shape(window->size));
  kernel.set_extents("stride", to_shape(window->stride));
  kernel.set_extents("dilation", to_shape(window->dilation));
  kernel.set_extents("pad_before", window->pad_before);
  kernel.set_extents("input_extent", input_extent);
  kernel.set_extents("output_extent", output_extent);
}

std::optional<Product> describe_product(const Site& site) {
  std::optional<Product> product = site.anchor().as<MatMul>() != nullptr ? describe_matmul(site) : describe_conv(site);
  if (product) product->weights = Weights::of(site);
  return product;
}

bool suits_tiles(const Product& product) {
  const Node& node = product.site.anchor();
  const DType dtype = node.output()->dtype();
  if (!is_float(dtype) || dtype == DType::kFloat64 || product.element().dtype != product.site.narrowed(1).dtype)
    return false;
  if (product.channels.bounds().min < 1) return false;
  const bool whole_chunks = product.chunked_channels() == product.channels;
  if (product.grouped && (!whole_chunks || !is_multiple(product.columns, 8) || !product.weights)) return false;
  if (product.weights) return product.channels.is_constant();
  // Constant weights that are narrowed have scales of their own, which only `Weights` applies.
  return (node.input(1)->constant() == nullptr || node.narrowed_operands.empty()) &&
         (whole_chunks || product.taps() == 1);
}

int groups_ahead(const BodyWriter& stores, int slabs, int columns, int spare_registers) {
  const int per_group = std::max(1, stores.operand_registers(true) + 2 * slabs * stores.operand_registers(false));
  const int groups = columns / 32;
  // Unless all the groups are fetched early, one more is in flight while the oldest is stored.
  return spare_registers >= groups * per_group ? groups : std::max(0, spare_registers / per_group - 1);
}

}  // namespace ingot::cuda
