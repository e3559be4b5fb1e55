#include "precision/pins.h"

#include <algorithm>
#include <array>

#include "base/log.h"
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

void warn_of_unmet_pins(const Graph& graph, const std::map<int, Precision>& pinned) {
  for (const Node& node : graph.nodes()) {
    const auto pin = pinned.find(node.id());
    if (pin == pinned.end() || multiplied_operands(node) == 0 || arithmetic_of(node) == pin->second) continue;
    log_warning("{} runs in {}, though it is pinned to {}: {}", describe(node), arithmetic_of(node), pin->second,
                why_unmet(node, pin->second));
  }
}

}  // namespace ingot
