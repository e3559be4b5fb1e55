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
Rules attention_rules();
Rules control_rules();
Rules convolution_rules();
Rules einsum_rules();
Rules generator_rules();
Rules index_rules();
Rules linear_attention_rules();
Rules linear_rules();
Rules loss_rules();
Rules ngram_rules();
Rules normalization_rules();
Rules pointwise_rules();
Rules pooling_rules();
Rules quantization_rules();
Rules recurrent_rules();
Rules reduction_rules();
Rules resize_rules();
Rules sampling_rules();
Rules selection_rules();
Rules sequence_rules();
Rules shape_rules();
Rules signal_rules();
Rules slice_rules();

}  // namespace ingot::onnx
