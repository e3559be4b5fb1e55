#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ops/window.h"
#include "graph/storage.h"
#include "runtime/cpu/kernels.h"

// A plan names no instruction set, and its weights are the graph's own constants, so it runs on any processor.

namespace ingot::cpu {

struct Buffer {
  enum class Kind { kInput, kOutput, kArena, kConstant };

  Kind kind = Kind::kArena;
  std::string name;  ///< The model's name for the tensor, for messages.
  Shape shape;       ///< Likewise.
  Extent bytes;
  int index = 0;  ///< Which input or output.
  std::optional<Tensor> constant;

  static constexpr auto fields() {
    return std::tuple{Field{"kind", &Buffer::kind},   Field{"name", &Buffer::name},
                      Field{"shape", &Buffer::shape}, Field{"bytes", &Buffer::bytes},
                      Field{"index", &Buffer::index}, Field{"constant", &Buffer::constant}};
  }
};

/// Elements of a buffer. The offset and the strides count elements.
struct View {
  int buffer = -1;
  DType dtype = DType::kFloat32;
  /// If not zero, the elements are bytes that stand for `(byte - kQuantizedZero) * scale`.
  float scale = 0;
  Extent offset;
  Shape shape;
  Shape strides;

  int rank() const { return static_cast<int>(shape.size()); }
  static constexpr auto fields() {
    return std::tuple{Field{"buffer", &View::buffer}, Field{"dtype", &View::dtype}, Field{"scale", &View::scale},
                      Field{"offset", &View::offset}, Field{"shape", &View::shape}, Field{"strides", &View::strides}};
  }
};

/// One operation on a float for each index of a step's shape. Operands are the positions of earlier instructions.
struct Instruction {
  enum class Kind {
    kAnchor,  ///< What the step's own kernel has computed.
    kLoad,
    kCount,  ///< An extent, as a number.
    kApply,
    kRound,  ///< As if stored as `storage` and read back.
    kStore,
  };

  Kind kind = Kind::kApply;
  std::vector<int> operands;
  Fn fn = Fn::kAdd;
  /// For loads and stores. It has the step's shape, with strides of zero where it is broadcast or reduced.
  std::optional<View> view;
  /// How a store treats indices that meet. One that reduces fills a whole buffer of floats, and a step has at most one.
  Combine combine = Combine::kReplace;
  std::optional<Storage> storage;
  std::optional<Extent> count;

  static constexpr auto fields() {
    using I = Instruction;
    return std::tuple{Field{"kind", &I::kind},  Field{"operands", &I::operands}, Field{"fn", &I::fn},
                      Field{"view", &I::view},  Field{"combine", &I::combine},   Field{"storage", &I::storage},
                      Field{"count", &I::count}};
  }
};

/// How a convolution or a matrix product is computed.
struct Tactic {
  /// 2 or 4 for Winograd's F(2x2, 3x3) or F(4x4, 3x3). Otherwise the sums are taken as they stand.
  int winograd = 0;
  /// The most rows, or Winograd tiles, that meet one block of weights while it is cached.
  std::int64_t block_rows = 96;
  /// Winograd's weights stay 3x3, and are transformed for each block. That spares memory, and the time to read it.
  bool compact_weights = false;

  static constexpr auto fields() {
    return std::tuple{Field{"winograd", &Tactic::winograd}, Field{"block_rows", &Tactic::block_rows},
                      Field{"compact_weights", &Tactic::compact_weights}};
  }
};

/// Images are [batch, spatial..., channel] here, with contiguous channels. Constant weights of a 16-bit type are
/// viewed as floats, and widened when they are packed.
struct Step {
  enum class Kind {
    kMap,     ///< Only the program.
    kCopy,    ///< One input to one output of the same shape and type.
    kGather,  ///< Data [outer..., rows, inner...] and dense indices, to [outer..., index, inner...]. `axis` is `rows`.
    kResize,  ///< One input to one output along `axis`, as the attributes of a Resize say.
    kConv,    ///< An image, and weights [group, out, window..., in]. Then the program.
    kConvTranspose,  ///< Likewise.
    kDepthwise,      ///< An image, and constant weights [channel, window...]. Then the program.
    kPool,           ///< An image, as the attributes of a Pool say. Then the program.
    kMatMul,         ///< [batch..., m, k] and [batch..., n, k], where `axis` counts batch axes and m may be several.
    kAttention,      ///< As the operator, with the bias broadcast.
    kReference,      ///< `graph`, by its reference meaning, on dense inputs and outputs.
  };

  Kind kind = Kind::kMap;
  int layer = 0;
  std::vector<View> inputs;
  /// A product whose weights are not constant packs them into its one output.
  std::vector<View> outputs;
  /// What the program runs over. The last axis is the one that vectors lie along.
  Shape shape;
  std::vector<Instruction> program;

  Window window;
  int axis = 0;
  Datum attributes;
  Tactic tactic;
  /// For a product of quantised activations: the scale of each column's weights.
  std::optional<Tensor> weight_scales;
  /// Only the next step reads this one's result, a dense image, so the two may take turns on a few lines at a time.
  bool chained = false;
  std::optional<std::shared_ptr<Graph>> graph;

  static constexpr auto fields() {
    return std::tuple{Field{"kind", &Step::kind},
                      Field{"layer", &Step::layer},
                      Field{"inputs", &Step::inputs},
                      Field{"outputs", &Step::outputs},
                      Field{"shape", &Step::shape},
                      Field{"program", &Step::program},
                      Field{"window", &Step::window},
                      Field{"axis", &Step::axis},
                      Field{"attributes", &Step::attributes},
                      Field{"tactic", &Step::tactic},
                      Field{"weight_scales", &Step::weight_scales},
                      Field{"chained", &Step::chained},
                      Field{"graph", &Step::graph}};
  }
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  /// The steps run this many times, each time on the next slab of every input and output.
  Extent items = 1;
  int layer_count = 0;

  static constexpr auto fields() {
    return std::tuple{Field{"buffers", &Plan::buffers}, Field{"steps", &Plan::steps}, Field{"items", &Plan::items},
                      Field{"layer_count", &Plan::layer_count}};
  }
};

/// Calls `visit(view)` for each view that the step reads or writes.
template <class Visit>
void for_views(const Step& step, const Visit& visit) {
  for (const View& view : step.inputs) visit(view);
  for (const View& view : step.outputs) visit(view);
  for (const Instruction& instruction : step.program) {
    if (instruction.view) visit(*instruction.view);
  }
}

}  // namespace ingot::cpu
