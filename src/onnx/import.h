#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ingot/model.h"

struct ingot::Model::State {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  std::string label;   ///< For messages.
  std::string folder;  ///< Of the external data.
  std::string path;    ///< Empty for a model in memory.
  ModelEdits edits;
};

namespace ingot::onnx {

/// Reads a model, with its weights mapped in place. Symbols range over all the profiles, and are typical for the
/// first; an extent that the profiles leave no freedom is a constant. Inputs and outputs keep their names and order.
/// Where the graph's structure depends on an input's elements (axes, scales, a shape), they are taken from
/// `input_values` if it has them. Such inputs stay inputs, and go into `fixed`: the graph is right only for those
/// values.
Graph import_graph(const Model& model, const std::vector<Profile>& profiles = {}, const NamedTensors& input_values = {},
                   NamedTensors* fixed = nullptr);

/// What can be said of a model, whether or not it builds.
struct ModelReport {
  struct Port {
    std::string name;
    std::optional<TensorType> type;  ///< Nothing where a blocker hides it.
  };

  std::string producer;
  std::int64_t opset = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, std::int64_t> operator_counts;
  std::uint64_t weight_bytes = 0;
  /// Every reason why it does not import.
  std::vector<Error> blockers;
  /// Those that read what a blocker hides, so that only their operator and opset were checked.
  std::int64_t unchecked_nodes = 0;
};

/// Throws only if the file cannot be read as ONNX at all, or if the profiles do not fit its inputs.
ModelReport survey(const Model& model, const std::vector<Profile>& profiles = {});
ModelOutline import_outline(const Model& model, const std::vector<Profile>& profiles);

}  // namespace ingot::onnx
