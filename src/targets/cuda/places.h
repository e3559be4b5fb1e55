#pragma once

#include <optional>
#include <vector>

#include "passes/fusion.h"
#include "passes/layout.h"
#include "runtime/cuda/plan.h"

namespace ingot::cuda {

/// Where a tensor lies, and in what form.
struct Place {
  /// As in an `Address`. It means nothing if `constant` is defined.
  int buffer = 0;
  /// A constant gets a buffer only in a tactic that reads it.
  Tensor constant;
  Storage storage;
  Layout layout;
  int part = 0;  ///< As in an `Address`.

  Place viewed(Layout view) const { return {buffer, constant, storage, std::move(view), part}; }
};

/// The layout that each value would like, by its id, from one sweep: channels innermost around convolutions, and
/// otherwise whatever the operands have.
std::vector<Layout> prefer_layouts(const Graph& graph);

/// A fusion's kernel, or a copy where a view could not be had.
struct Work {
  const Fusion* fusion = nullptr;
  Place from, to;
  const Value* copied = nullptr;
};

/// Gives a place to every value that passes between fusions. Producers write straight into the stage's outputs and
/// into their part of a Concat, through any reshapes and transposes in between.
class Places {
 public:
  Places(const Graph& graph, const std::vector<Fusion>& fusions);

  const Place& of(const Value* value) const { return places_[value->id()].value(); }
  const std::vector<Buffer>& buffers() const { return buffers_; }
  /// In an order in which it can run.
  const std::vector<Work>& work() const { return work_; }

 private:
  Place add_buffer(Buffer::Kind kind, const Value* value, Storage storage, const std::vector<int>& order,
                   int index = 0);
  void allocate(const Value* value, const std::vector<int>& order);
  void place_backwards(const Node& view);
  void place_forwards(const Node& view);
  void copy_unless_there(const Value* value, const Place& from, const Place& to);

  std::vector<Layout> preferred_;
  std::vector<std::optional<Place>> places_;
  std::vector<Buffer> buffers_;
  std::vector<Work> work_;
};

}  // namespace ingot::cuda
