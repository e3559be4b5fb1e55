#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/options.h"

namespace ingot {

/// Changes to a model. Tensors are named as in its file.
struct ModelEdits {
  /// In place of the declared shapes. -1 is an open extent.
  std::map<std::string, Dims> input_shapes;
  /// Any of the model's tensors, in place of its outputs. Empty keeps those.
  std::vector<std::string> outputs;
  std::map<std::string, std::string> tensor_names;
  /// By index into `ModelOutline::nodes`.
  std::map<std::size_t, std::string> node_names;

  bool operator==(const ModelEdits&) const = default;
};

/// A model's main graph as its file has it, before any simplification.
struct ModelOutline {
  struct Node {
    std::string name;  ///< Such as "Conv_12" if the file gives none.
    std::string op;
    std::vector<std::string> inputs, outputs;  ///< An empty name is an optional one that is left out.
    /// What names it in a pin. Empty where nothing is left to pin: a constant, arithmetic on shapes, or a node that no
    /// output needs.
    std::string pin_pattern;
  };
  struct Tensor {
    DType dtype = DType::kFloat32;
    Dims dims;  ///< -1 where the extent is not fixed.
    /// What names it in a dynamic range: its own name, or that of the tensor which it merely repeats.
    std::string range_name;
  };

  std::vector<std::string> inputs, outputs;
  std::vector<Node> nodes;
  /// All that the outputs need, as far as no blocker hides them.
  std::map<std::string, Tensor> tensors;
  /// Every reason why the model cannot be read in.
  std::vector<std::string> blockers;
};

/// An ONNX model, to be built as it is or with edits. Copies share its bytes.
class Model {
 public:
  /// Maps the file, which may then be removed, but not overwritten in place while the model or its engine lives.
  static Model load(const std::string& path);
  /// Copies the bytes. External data is looked for in `folder`.
  static Model deserialize(std::string_view bytes, const std::string& folder = {});

  /// These replace any earlier edits. They are checked when the model is used.
  Model with_edits(ModelEdits edits) const;
  /// Throws only if the bytes are no ONNX model, or if the edits or the profiles do not fit it.
  ModelOutline outline(const std::vector<Profile>& profiles = {}) const;
  /// The paths that it is read from: its own, if it has one, and then those that it names for external data, whether
  /// or not they exist. Throws only if the bytes are no ONNX model.
  std::vector<std::string> files() const;

  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

/// Whether Ingot reads this operator of ONNX's standard domain, with at least some attributes and types.
bool supports_operator(std::string_view op);

}  // namespace ingot
