#pragma once

#include <functional>

#include "onnx/node_import.h"

namespace ingot::onnx {

struct LoopStep {
  Value* goes_on = nullptr;  ///< Null for always.
  Objects states;
  Values slices;
};

/// Emits one iteration. Values from outside the loop must pass through `Emitter::adopt`.
using LoopBody = std::function<LoopStep(Emitter& inner, Value* iteration, const Objects& states)>;

/// Unrolls a short loop of known length, so that it runs on any target, and otherwise emits a Loop node. `count` and
/// `starts` may be null. Returns the last states and the stacked slices.
LoopStep emit_loop(Emitter& e, Value* count, Value* starts, const Objects& states, const LoopBody& body);

/// The slice of an outer tensor at an iteration, counted from either end of its first axis.
Value* slice_at(Emitter& inner, Value* outer, Value* iteration, bool backwards);

bool is_worth_unrolling(const Emitter& e, const Extent& count);

}  // namespace ingot::onnx
