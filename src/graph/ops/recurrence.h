#pragma once

#include "graph/op.h"

namespace ingot {

/// The sequential part of a recurrent layer, with ONNX's usual activations and order of gates. The float32 operands are
/// the projected inputs [steps, batch, gates * hidden], the recurrent weights [gates * hidden, hidden], their bias
/// [gates * hidden] and the first states [states, batch, hidden]. Where a last one, bool [steps, batch], is false, a
/// step changes nothing. The result has the states after every step: [steps, states, batch, hidden].
struct Recurrence {
  static constexpr std::string_view kName = "recurrence";
  /// The GRU resets after its recurrent product, as with ONNX's `linear_before_reset`.
  enum class Cell { kTanh, kGru, kLstm };
  Cell cell = Cell::kTanh;

  int gates() const { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }
  int states() const { return cell == Cell::kLstm ? 2 : 1; }

  static constexpr auto fields() { return std::tuple{Field{"cell", &Recurrence::cell}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
