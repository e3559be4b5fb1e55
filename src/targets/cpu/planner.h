#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "passes/layout.h"
#include "runtime/cpu/plan.h"

namespace ingot::cpu {

using Order = std::vector<int>;

/// Where a tensor lies, and as what.
struct Place {
  int buffer = -1;
  DType dtype = DType::kFloat32;
  float scale = 0;  ///< As in View.
  Layout layout;

  Place with(Layout other) const { return {buffer, dtype, scale, std::move(other)}; }
  /// No axis may have more than one factor. Axis i of the view is axis `order[i]`; empty means as they are.
  View view(const Order& order = {}) const;
  bool operator==(const Place&) const = default;
};

/// What a kernel needs of an operand. Whatever falls short of it is copied.
struct Need {
  DType dtype = DType::kFloat32;
  float scale = 0;
  std::optional<int> contiguous_axis;
  bool dense = false;  ///< Row-major, without gaps.
};

/// A plan in the making, and where each value of its graph lies.
class Planner {
 public:
  explicit Planner(const Graph& graph);

  Plan plan;
  /// Values that lie in memory with the rounding that their `narrowed` asks for.
  std::set<const Value*> rounded_values;

  /// Adds a step to the layer in hand, which is number `plan.layer_count`.
  void add(Step step);

  /// As it is, which may be with several factors to an axis.
  Place find(const Value* value);
  /// With one stride to each axis.
  Place strided(const Value* value);
  Place suited(const Value* value, const Need& need);
  void assign(const Value* value, Place place) { places_[value->id()].assign(1, place); }

  /// Memory for a value that is about to be written with its axes in about this order: the caller's own output, a part
  /// of the Concat that takes it, or a new buffer. It is held as bytes if `may_quantize` and some reader wants that.
  Place allot(const Value* value, const Order& order, bool may_quantize = true);
  /// Dense, and in its own type.
  Place allot_dense(const Value* value);
  Place temporary(const std::string& name, const Shape& shape, const Order& order = {}, DType dtype = DType::kFloat32,
                  float scale = 0);
  Place constant(const Tensor& tensor, const std::string& name = {});

  /// Where operand `index` of a Concat lies in its result.
  Place part_of_concat(const Node& concat, const Place& whole, int index);

  /// Converts if the types differ. `to` has one stride to each axis.
  void copy(const Place& from, const Place& to);
  /// Writes `from` into the middle of `to`, and the one element of `filler` around it.
  void pad(const Place& from, const Shape& before, const Place& filler, const Place& to);
  /// Copies each output of the graph that was not written where the caller wants it.
  void deliver_outputs();

 private:
  Place add_buffer(Buffer buffer, DType dtype, const Order& order = {});
  std::optional<Place> output_place(const Value* value) const;
  Place allot_within(const Value* value, const Order& order, float scale, int concats_left);
  std::optional<Place> concat_part(const Value* value, const Order& order, float scale, int concats_left);

  const Graph& graph_;
  std::vector<std::vector<Place>> places_;  // By value: where it was made, and then its copies.
  std::vector<Place> outputs_;
  std::map<const Node*, Shape> concat_starts_;
};

}  // namespace ingot::cpu
