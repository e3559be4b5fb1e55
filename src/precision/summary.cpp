#include "precision/summary.h"

#include <algorithm>

namespace ingot {
namespace {

using Repairs = std::vector<PrecisionReport::Repair>;

std::string counted(std::size_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::map<std::string, double> shares_of_work(const Graph& graph) {
  std::map<std::string, double> shares;
  double total = 0;
  for (const Node& node : graph.nodes()) {
    const double operations = product_operations(node);
    if (operations == 0) continue;
    const Storage type = node.narrowed_operands.empty() ? Storage{} : node.narrowed_operands.front();
    shares[to_string(Storage{type.dtype, 1, type.tf32})] += operations;
    total += operations;
  }
  for (auto& [type, share] : shares) share /= total;
  return shares;
}

std::string describe_shares(const std::map<std::string, double>& shares) {
  std::vector<std::pair<std::string, double>> sorted(shares.begin(), shares.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<std::string> parts;
  for (const auto& [type, share] : sorted) parts.push_back(formatted("{:.1f}% {}", 100 * share, type));
  return formatted("multiply-adds: {}", join(parts));
}

std::string describe_check(const PrecisionReport& report) {
  constexpr std::size_t kMostShown = 6;
  std::vector<PrecisionReport::OutputError> errors = report.errors;
  std::stable_sort(errors.begin(), errors.end(), [](const auto& a, const auto& b) { return a.error > b.error; });
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < std::min(errors.size(), kMostShown); ++i) {
    parts.push_back(formatted("'{}' {:.1e}", errors[i].name, errors[i].error));
  }
  if (errors.size() > kMostShown) parts.push_back(formatted("less in {} more", errors.size() - kMostShown));
  return formatted("error against FP32: {} (tolerance {:.2g}), on {}{}", join(parts), report.tolerance,
                   report.synthetic ? "synthetic inputs, as no data was given" : counted(report.samples, "sample"),
                   report.simulated ? ", in a simulation of the target's rounding" : "");
}

// How the group's range has changed the way it is stored or multiplied, if it has.
std::optional<Storage> storage_forced_by_range(const StorageGroup& group, const GroupRange& range,
                                               const Choices& choices) {
  if (range.half_scale == 1 || !choices.has_short_floats) return std::nullopt;
  const Value& first = *group.members.front();
  const Storage rescaled{DType::kFloat16, range.half_scale};
  if (first.narrowed == rescaled) return rescaled;
  for (const Use& use : group.readers) {
    if (use.operand >= std::ssize(use.node->narrowed_operands) || choices.nodes[use.node->id()] == Precision::kBf16)
      continue;
    const Storage& operand = use.node->narrowed_operands[use.operand];
    if (operand == rescaled || (range.beyond_half && operand.dtype == DType::kBfloat16)) return operand;
  }
  return range.beyond_half && !first.narrowed && !group.at_border ? std::optional(Storage{}) : std::nullopt;
}

void describe_ranges(const Roles& roles, const Choices& choices, PrecisionReport& report) {
  struct Kind {
    std::size_t count = 0;
    std::string first_name;
    float extreme = 0;
  };
  std::map<std::string, Kind> kinds;
  for (std::size_t i = 0; i < roles.groups().size(); ++i) {
    const GroupRange& range = choices.ranges[i];
    const std::optional<Storage> storage = storage_forced_by_range(roles.groups()[i], range, choices);
    if (!storage) continue;
    const bool rescaled = storage->dtype == DType::kFloat16;
    const bool small = range.half_scale < 1;
    const std::string name = roles.groups()[i].members.front()->name;
    const std::string danger = !rescaled ? "span more than float16 can"
                               : small   ? "underflow float16"
                                         : "risk overflowing float16";
    const std::string action = rescaled ? "rescaled by a power of two" : formatted("kept in {}", storage->dtype);
    report.repairs.push_back({name, action, formatted("it reaches {:.1e}, and would {}", range.peak, danger)});
    Kind& kind = kinds.try_emplace(formatted("would {}: {}", danger, action), Kind{0, name, range.peak}).first->second;
    ++kind.count;
    kind.extreme = small ? std::min(kind.extreme, range.peak) : std::max(kind.extreme, range.peak);
  }
  for (const auto& [finding, kind] : kinds) {
    report.summary.push_back(formatted("{}, first '{}', with peaks as far as {:.1e}, {}", counted(kind.count, "tensor"),
                                       kind.first_name, kind.extreme, finding));
  }
}

std::vector<PrecisionReport::Range> list_ranges(const Graph& graph, const Roles& roles, const Choices& choices) {
  std::vector<PrecisionReport::Range> ranges;
  const auto add = [&](const Value* value) {
    const int group = roles.group_of(*value);
    if (group < 0 || choices.ranges[group].peak == 0) return;
    ranges.push_back({value->name, choices.ranges[group].peak, value->storage().dtype, value->storage().scale});
  };
  std::ranges::for_each(graph.inputs(), add);
  for (const Node& node : graph.nodes()) {
    if (!is_plain_view(node)) std::ranges::for_each(node.outputs(), add);
  }
  return ranges;
}

void describe_widening(const Repairs& widened, std::vector<std::string>& lines) {
  constexpr std::size_t kMostNamed = 4;
  std::map<std::string, Repairs> by_action;
  for (const PrecisionReport::Repair& repair : widened) by_action[repair.action].push_back(repair);
  for (const auto& [action, repairs] : by_action) {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < std::min(repairs.size(), kMostNamed); ++i)
      names.push_back(formatted("'{}'", repairs[i].name));
    const std::string& reason = repairs.front().reason;
    lines.push_back(formatted("{} {}, because {}: {}{}", counted(repairs.size(), "layer"), action,
                              reason.substr(0, reason.rfind(", about ")), join(names),
                              repairs.size() > kMostNamed ? ", ..." : ""));
  }
}

}  // namespace

void summarize(const Graph& graph, const Roles& roles, const Choices& choices, const std::string& scales,
               PrecisionReport& report) {
  const Repairs widened = report.repairs;
  report.work_share = shares_of_work(graph);
  if (!report.work_share.empty()) report.summary.push_back(describe_shares(report.work_share));
  if (report.work_share.contains("int8")) report.summary.push_back(formatted("INT8 scales: {}", scales));
  if (report.samples == 0) return;
  report.summary.push_back(describe_check(report));
  report.ranges = list_ranges(graph, roles, choices);
  describe_ranges(roles, choices, report);
  describe_widening(widened, report.summary);
}

}  // namespace ingot
