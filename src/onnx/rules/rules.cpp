#include "onnx/rules/rules.h"

#include <map>

namespace ingot::onnx {

const Rule* find_rule(std::string_view op_type) {
  static const std::map<std::string_view, Rule> by_name = [] {
    std::map<std::string_view, Rule> rules;
    for (const auto family :
         {attention_rules,     control_rules,          convolution_rules, einsum_rules,       generator_rules,
          index_rules,         linear_attention_rules, linear_rules,      loss_rules,         ngram_rules,
          normalization_rules, pointwise_rules,        pooling_rules,     quantization_rules, recurrent_rules,
          reduction_rules,     resize_rules,           sampling_rules,    selection_rules,    sequence_rules,
          shape_rules,         signal_rules,           slice_rules}) {
      for (const Rule& rule : family()) rules.emplace(rule.op_type, rule);
    }
    return rules;
  }();
  const auto found = by_name.find(op_type);
  return found == by_name.end() ? nullptr : &found->second;
}

Error refusal_of(const NodeProto& node) {
  const std::string_view type = node.op_type;
  if (!node.domain.empty()) {
    return unsupported("the operator {} of the domain '{}' is not supported", type, node.domain)
        .hint("export the model with standard operators only, or define this one as a function of the model");
  }
  if (type.starts_with("Random") || type == "Bernoulli" || type == "Multinomial") {
    return unsupported("the operator {} is not supported: it is random, and an engine is deterministic", type)
        .hint("make the random numbers an input of the model");
  }
  if (type.starts_with("String") || type == "RegexFullMatch" || type == "ImageDecoder") {
    return unsupported("the operator {} is not supported: it works on text or encoded files", type)
        .hint("do this step before the model");
  }
  return unsupported("the operator {} is unknown", type)
      .hint("docs/operators.md lists those that Ingot has; export without this one, or define it as a function");
}

}  // namespace ingot::onnx
