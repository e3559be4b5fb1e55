#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "graph/graph.h"
#include "onnx/inputs.h"
#include "onnx/known_elements.h"

namespace ingot::onnx {

/// A graph that is being imported, with what is known of its values.
class GraphInProgress {
 public:
  /// The model's main graph.
  explicit GraphInProgress(const OpenExtents& extents) : open_extents(extents) {}
  /// The body of one of another graph's nodes.
  explicit GraphInProgress(const GraphInProgress* outer);

  /// A value of this graph or of the outer one, as a value of this graph.
  Value* adopt(Value* value);
  /// Keeps track of the symbols that a new node introduces.
  void note_symbols(const Node& node);

  /// A symbol for an extent of a body's input, which the outer graph cannot know.
  Extent local_symbol(const std::string& name) const;
  /// With kOpenExtent for every extent that only this body knows.
  TensorType seen_from_outside(TensorType type) const;
  std::shared_ptr<Graph> finish_body();

  const OpenExtents& open_extents;
  Graph graph;
  KnownElements known;
  /// For a trial import of a body: values that it takes the outer symbols to have.
  std::map<std::string, Extent> assumed;
  /// The outer values that became inputs, in order.
  Values captured;
  /// Elements that the caller offers for inputs, and the inputs whose offer was taken.
  std::unordered_map<const Value*, Tensor> offered;
  Values pinned;
  /// The open extents that have been made to broadcast.
  Shape stretched;

 private:
  std::string local_suffix() const;

  const GraphInProgress* outer_ = nullptr;
  int depth_ = 0;
  std::optional<Symbol> newest_symbol_;
  int first_own_symbol_ = 0;
  std::unordered_map<const Value*, Value*> adopted_;
};

}  // namespace ingot::onnx
