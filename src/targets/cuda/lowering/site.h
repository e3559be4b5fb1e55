#pragma once

#include <optional>
#include <span>
#include <string>

#include "targets/cuda/codegen/body_writer.h"
#include "targets/cuda/gpu.h"

namespace ingot::cuda {

/// What lowering knows of the whole stage. It outlives the candidates.
struct StageContext {
  const Gpu& gpu;
  const Places& places;
  bool fast_math = false;

  KernelWriter kernel(Tactic& tactic) const { return {tactic, places.buffers(), fast_math}; }
};

/// What turns an anchor's raw sums into its result.
struct Rescale {
  float factor = 1;
  /// A further factor that broadcasts to the result, or undefined.
  Tensor by_channel;
};

/// One fusion, about to be lowered. Cheap to copy into a candidate.
struct Site {
  const StageContext* stage;
  const Fusion* fusion;

  const Gpu& gpu() const { return stage->gpu; }
  const Node& anchor() const { return *fusion->anchor; }
  const Place& place(const Value* value) const { return stage->places.of(value); }
  KernelWriter kernel(Tactic& tactic) const { return stage->kernel(tactic); }
  BodyWriter body(KernelWriter& kernel, Space space) const;

  /// Whether the fusion computes this operand of its anchor, which then has no place.
  bool computes(int operand) const;
  /// What a multiplied operand is rounded to.
  Storage narrowed(int operand) const;
  /// Each input read once and each output written once.
  Extent bytes() const;
  /// A rough count of the instructions that its pointwise nodes spend on one element.
  double pointwise_instructions() const;

  /// Adds `Config::name(args, at, valid)`, which reads an operand of the anchor, rounded as a product would.
  void add_reader(KernelWriter& kernel, const std::string& name, int operand, Space space) const;
  /// A body in which the anchor's result comes from the vector `anchor`.
  BodyWriter after_anchor(KernelWriter& kernel, Space space, const Rescale& rescale) const;
  /// A body that stores the fusion's outputs, given the anchor's vector. `text` gets its members.
  BodyWriter stores(KernelWriter& kernel, Space space, const Rescale& rescale, std::string& text) const;
  /// The same, added as `struct Body`.
  BodyWriter add_stores(KernelWriter& kernel, Space space, const Rescale& rescale = {}) const;

  /// How many constants, one value a channel, the nodes after a convolution use. Nothing if they use anything else.
  std::optional<int> count_channel_constants() const;
  /// For such a fusion within a chain: `struct name`, whose `activate(fixed, sums)` gives its result over `next_scale`.
  void add_activation(KernelWriter& kernel, const std::string& name, const Space& space, const Rescale& rescale,
                      float next_scale) const;
};

/// Whether each fusion's only result goes to the next one's anchor, as its first operand, and nowhere else.
bool is_chain(std::span<const Site> sites);
/// What a chain moves if the tensors between its links never reach memory.
Extent chain_bytes(std::span<const Site> chain);

/// Adds `Config::name(args, at, valid)`, which reads floats from a place.
void add_place_reader(const StageContext& stage, KernelWriter& kernel, const std::string& name, const Place& place,
                      Space space);

/// The time of two things that overlap, but not perfectly.
inline double overlapped(double a, double b, double leak) { return a > b ? a + leak * b : b + leak * a; }
inline double typical(const Extent& extent) { return static_cast<double>(extent.typical()); }
inline std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace ingot::cuda
