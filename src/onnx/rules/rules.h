#pragma once

#include <string_view>
#include <vector>

#include "onnx/limits.h"
#include "onnx/node_import.h"

namespace ingot::onnx {

/// How an operator of the standard domain is composed from the core set.
struct Rule {
  std::string_view op_type;
  /// Returns the first output, or null after setting all of them itself.
  Value* (*import)(NodeImport& node);
  /// Lower for an operator that has not changed its meaning since.
  std::int64_t oldest_opset = kOldestOpset;
};
using Rules = std::vector<Rule>;

/// Null if there is none.
const Rule* find_rule(std::string_view op_type);
/// Why a node that has no rule cannot be imported.
Error refusal_of(const NodeProto& node);

// One for each file of this folder.
Rules generator_rules();
Rules index_rules();
Rules linear_rules();
Rules normalization_rules();
Rules pointwise_rules();
Rules reduction_rules();
Rules resize_rules();
Rules shape_rules();
Rules slice_rules();
Rules window_rules();

}  // namespace ingot::onnx
