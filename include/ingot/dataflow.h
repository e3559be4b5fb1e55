#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

/// How data moves through one plan, at the shapes that it was tuned for. It is read from the plan's own addresses, so
/// it shows what runs, with views resolved. Layers are numbered through all stages, in the order of the `PlanReport`.
struct Dataflow {
  /// A block of memory, other than for weights. The operands of a concatenation usually share one.
  struct Buffer {
    std::string name;
    DType dtype = DType::kFloat32;  ///< As it is stored.
    Dims dims;
    std::uint64_t bytes = 0;
    std::size_t stage = 0;
    std::optional<std::uint64_t> arena_offset;  ///< Unless it lies outside its stage's arena.
  };

  struct Layer {
    std::vector<std::size_t> reads, writes;    ///< Buffers.
    std::vector<std::size_t> sources;          ///< The layers whose results it reads.
    std::vector<std::size_t> inputs, outputs;  ///< Those of the engine that it reads, and that it writes.
  };

  struct Stage {
    std::uint64_t arena_bytes = 0;
    /// The stage runs this many times, each on one item of the batch, and its buffers are those of one item.
    std::int64_t items = 1;
  };

  /// A tensor that one stage hands to another.
  struct Transfer {
    std::string name;
    std::uint64_t bytes = 0;
    std::size_t from = 0, to = 0;
  };

  std::vector<Buffer> buffers;
  std::vector<Layer> layers;
  std::vector<Stage> stages;
  std::vector<Transfer> transfers;
};

/// `target` is that of one of `engine.report().plans`, or of `engine.prepare()`. No device is touched.
Dataflow dataflow(const Engine& engine, const std::string& target);

}  // namespace ingot
