#pragma once

#include <string>
#include <vector>

#include "base/datum.h"

namespace ingot::cuda {

/// A strided copy of constant elements into a weight buffer. Element (i, j, ...) goes from
/// `source_offset + i * source_strides[0] + ...` to the like place in the buffer, counted in elements.
struct WeightCopy {
  Tensor source;
  Dims extents;
  Dims source_strides;
  Dims target_strides;
  std::int64_t source_offset = 0;
  std::int64_t target_offset = 0;
  /// If not empty, an element is divided by `scales[scale_offset + i * scale_strides[0] + ...]` before it is rounded.
  std::vector<float> scales;
  Dims scale_strides;
  std::int64_t scale_offset = 0;

  static constexpr auto fields() {
    using W = WeightCopy;
    return std::tuple{Field{"source", &W::source},
                      Field{"extents", &W::extents},
                      Field{"source_strides", &W::source_strides},
                      Field{"target_strides", &W::target_strides},
                      Field{"source_offset", &W::source_offset},
                      Field{"target_offset", &W::target_offset},
                      Field{"scales", &W::scales},
                      Field{"scale_strides", &W::scale_strides},
                      Field{"scale_offset", &W::scale_offset}};
  }
};

/// A block of device memory, aligned to 256 bytes unless it is the caller's. Kernels assume 16 bytes of those.
struct Buffer {
  enum class Kind {
    kInput,
    kOutput,
    kArena,     ///< Holds nothing before its first launch or after its last.
    kWeight,    ///< Zeros, then `copies`, which do not overlap, as `dtype`. Contexts share it.
    kCounters,  ///< Each context's own. It starts as zeros, and kernels leave it so.
  };

  Kind kind = Kind::kArena;
  std::string name;  ///< The model's name for the tensor, for messages.
  Shape shape;       ///< Likewise.
  DType dtype = DType::kFloat32;
  Extent bytes;
  int index = 0;  ///< Which input or output.
  std::vector<WeightCopy> copies;

  static constexpr auto fields() {
    return std::tuple{Field{"kind", &Buffer::kind},    Field{"name", &Buffer::name},   Field{"shape", &Buffer::shape},
                      Field{"dtype", &Buffer::dtype},  Field{"bytes", &Buffer::bytes}, Field{"index", &Buffer::index},
                      Field{"copies", &Buffer::copies}};
  }
};

struct Address {
  int buffer = 0;
  Extent offset_bytes;
  bool written = false;  ///< By the launch that takes it. Order between launches follows from this.
  /// Addresses in one buffer with different non-zero parts reach no common byte, so their launches may run side by
  /// side.
  int part = 0;

  bool operator==(const Address&) const = default;
  static constexpr auto fields() {
    return std::tuple{Field{"buffer", &Address::buffer}, Field{"offset_bytes", &Address::offset_bytes},
                      Field{"written", &Address::written}, Field{"part", &Address::part}};
  }
};

/// A descriptor for Hopper's tensor memory accelerator, innermost axis first. It embeds its address, so it is encoded
/// when buffers are bound. Elements out of range read as zero.
struct TensorMap {
  Address base;
  int element_bytes = 2;
  Shape extents;
  Shape strides_bytes;  ///< Of every axis but the innermost.
  Dims box;             ///< The tile; for im2col, {channels, pixels}.
  Dims steps;           ///< The traversal stride of every axis.
  int swizzle_bytes = 0;
  /// One entry for each spatial axis makes it an im2col map.
  Shape lower_corner;
  Shape upper_corner;

  static constexpr auto fields() {
    using M = TensorMap;
    return std::tuple{Field{"base", &M::base},
                      Field{"element_bytes", &M::element_bytes},
                      Field{"extents", &M::extents},
                      Field{"strides_bytes", &M::strides_bytes},
                      Field{"box", &M::box},
                      Field{"steps", &M::steps},
                      Field{"swizzle_bytes", &M::swizzle_bytes},
                      Field{"lower_corner", &M::lower_corner},
                      Field{"upper_corner", &M::upper_corner}};
  }
};

/// One kernel launch. The kernel takes a single struct: the maps (128 bytes each), then the pointers, then the extents
/// as 64-bit integers. If there are maps, it is aligned and padded to 64 bytes.
struct Launch {
  int kernel = 0;
  int layer = 0;  ///< Index into the stage's layers.
  /// Three extents. The launch is skipped if any is zero.
  Shape grid;
  int threads = 0;
  int shared_bytes = 0;
  int cluster = 1;  ///< Blocks in a cluster, along x.
  std::vector<TensorMap> maps;
  std::vector<Address> pointers;
  std::vector<Extent> extents;

  static constexpr auto fields() {
    return std::tuple{Field{"kernel", &Launch::kernel},
                      Field{"layer", &Launch::layer},
                      Field{"grid", &Launch::grid},
                      Field{"threads", &Launch::threads},
                      Field{"shared_bytes", &Launch::shared_bytes},
                      Field{"cluster", &Launch::cluster},
                      Field{"maps", &Launch::maps},
                      Field{"pointers", &Launch::pointers},
                      Field{"extents", &Launch::extents}};
  }
};

struct Kernel {
  std::string entry;
  std::string image;  ///< A cubin.

  static constexpr auto fields() { return std::tuple{Field{"entry", &Kernel::entry}, Field{"image", &Kernel::image}}; }
};

/// Everything that the driver needs to run a stage. Every kernel waits for its predecessors (`wait_for_inputs` in the
/// device header) before it touches anything but weights, so any launch may start early.
struct Plan {
  int architecture = 0;  ///< 90 for sm_90.
  std::vector<Kernel> kernels;
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;  ///< In an order in which they can run.
  int layer_count = 0;

  static constexpr auto fields() {
    return std::tuple{Field{"architecture", &Plan::architecture}, Field{"kernels", &Plan::kernels},
                      Field{"buffers", &Plan::buffers}, Field{"launches", &Plan::launches},
                      Field{"layer_count", &Plan::layer_count}};
  }
};

}  // namespace ingot::cuda
