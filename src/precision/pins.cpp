#include "precision/pins.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "graph/ops/pointwise.h"
#include "precision/choices.h"

namespace ingot {
namespace {

bool pin_matches(const PrecisionPin& pin, const std::string& name) { return matches_wildcard(pin.pattern, name); }

std::string why_unmet(const Node& node, Precision pinned) {
  if (pinned == Precision::kInt8) {
    return has_int8_form(node) ? "there is no INT8 scale for its input" : "it has no INT8 form";
  }
  if (node.input(0)->dtype() != DType::kFloat32)
    return formatted("the model itself computes it in {}", node.input(0)->dtype());
  return node.narrowed_operands.empty() ? "the target lacks that type, or the operands come from indices"
                                        : "its operands span more than float16 can";
}

// The product whose kernel a chain of pointwise nodes would join.
const Node* product_before(const Node* node) {
  while (node != nullptr && node->as<Pointwise>() != nullptr) {
    const auto computed = std::find_if(node->inputs().begin(), node->inputs().end(),
                                       [](const Value* operand) { return operand->producer() != nullptr; });
    node = computed != node->inputs().end() ? (*computed)->producer() : nullptr;
  }
  return node != nullptr && multiplied_operands(*node) > 0 ? node : nullptr;
}

// Only products have a choice of arithmetic. For other nodes a pin can decide no more than how tensors are stored.
void explain_pin_of_others(const Graph& graph, const PrecisionPin& pin, const std::map<int, Precision>& pinned) {
  std::vector<const Node*> others;
  bool has_products = false;
  for (const Node& node : graph.nodes()) {
    const auto held = pinned.find(node.id());
    const auto matches = [&](const std::string& origin) { return pin_matches(pin, origin); };
    if (held == pinned.end() || held->second != pin.precision ||
        std::none_of(node.origins.begin(), node.origins.end(), matches)) {
      continue;
    }
    has_products = has_products || multiplied_operands(node) > 0;
    if (multiplied_operands(node) == 0) others.push_back(&node);
  }
  if (others.empty()) return;
  if (pin.precision != Precision::kFp32) {
    // A pattern for a whole block is bound to match its activations too.
    log_line(has_products ? Severity::kInfo : Severity::kWarning,
             formatted("{}{} cannot compute in {}, as the pin '{}' asks: only products do, and all else is FP32 inside "
                       "its kernel. The pin decides only how tensors between kernels may be stored",
                       describe(*others.front()), others.size() > 1 ? formatted(" and {} more", others.size() - 1) : "",
                       pin.precision, pin.pattern));
    return;
  }
  for (const Node* node : others) {
    const DType own = node->output()->dtype();
    if (own == DType::kFloat16 || own == DType::kBfloat16) {
      return log_warning("{} gives {}, though it is pinned to fp32: that is its type in the model", describe(*node),
                         own);
    }
    const Node* product = has_products ? nullptr : product_before(node);
    if (product == nullptr || arithmetic_of(*product) == Precision::kFp32 || pinned.contains(product->id())) continue;
    return log_warning(
        "{} computes in FP32 with or without the pin '{}'. It follows {}, which still multiplies in {}: "
        "pin that to widen the layer",
        describe(*node), pin.pattern, describe(*product), arithmetic_of(*product));
  }
}

}  // namespace

bool matches_wildcard(std::string_view pattern, std::string_view name) {
  std::size_t p = 0;
  std::size_t n = 0;
  std::size_t star = std::string_view::npos;
  std::size_t swallowed = 0;
  while (n < name.size()) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      swallowed = n;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == name[n])) {
      ++p;
      ++n;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      n = ++swallowed;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::string to_string(Precision precision) {
  constexpr std::array kNames{"fp32", "tf32", "fp16", "bf16", "int8", "best"};
  return kNames.at(static_cast<std::size_t>(precision));
}

void check_pins(const std::vector<PrecisionPin>& pins, const ModelNames& names) {
  for (const PrecisionPin& pin : pins) {
    if (pin.precision == Precision::kBest) {
      throw error(ErrorCode::kInvalidArgument, "the pin '{}' must name one precision, not best", pin.pattern);
    }
    if (std::none_of(names.nodes.begin(), names.nodes.end(),
                     [&](const std::string& name) { return pin_matches(pin, name); })) {
      throw error(ErrorCode::kInvalidArgument, "the pin '{}' matches no node that computes anything", pin.pattern)
          .hint(names.nodes.empty()
                    ? "drop the pin"
                    : formatted("nodes have names such as '{}', and * stands for any text", *names.nodes.begin()));
    }
  }
}

std::map<int, Precision> resolve_pins(const Graph& graph, const std::vector<PrecisionPin>& pins) {
  std::map<int, Precision> pinned;
  std::vector<bool> matched(pins.size());
  for (const Node& node : graph.nodes()) {
    for (const std::string& origin : node.origins) {
      std::optional<Precision> wanted;
      for (std::size_t i = 0; i < pins.size(); ++i) {
        if (!pin_matches(pins[i], origin)) continue;
        matched[i] = true;
        wanted = pins[i].precision;
      }
      if (!wanted) continue;
      Precision& chosen = pinned.try_emplace(node.id(), *wanted).first->second;
      if (chosen == *wanted) continue;
      chosen = std::min(chosen, *wanted);
      log_warning("'{}' became one node with '{}', and their pins differ; the wider one, {}, holds", origin,
                  node_name(node), chosen);
    }
  }
  for (std::size_t i = 0; i < pins.size(); ++i) {
    if (!matched[i]) log_warning("the pin '{}' has no effect: its nodes were simplified away", pins[i].pattern);
  }
  return pinned;
}

void explain_pins(const Graph& graph, const std::vector<PrecisionPin>& pins, const std::map<int, Precision>& pinned) {
  for (const PrecisionPin& pin : pins) explain_pin_of_others(graph, pin, pinned);
  for (const Node& node : graph.nodes()) {
    const auto pin = pinned.find(node.id());
    if (pin == pinned.end() || multiplied_operands(node) == 0 || arithmetic_of(node) == pin->second) continue;
    log_warning("{} runs in {}, though it is pinned to {}: {}", describe(node), arithmetic_of(node), pin->second,
                why_unmet(node, pin->second));
  }
}

}  // namespace ingot
