#include "targets/dla/target.h"

#include <algorithm>
#include <unordered_set>

#include "base/log.h"
#include "precision/pins.h"
#include "targets/dla/layer_rules.h"
#include "targets/dla/number_rules.h"
#include "targets/dla/pieces.h"
#include "targets/dla/rewrites.h"

namespace ingot::dla {
namespace {

Piece whole_of(const Graph& graph) {
  Piece piece{{}, {graph.inputs().begin(), graph.inputs().end()}, {graph.outputs().begin(), graph.outputs().end()}};
  for (const Node& node : graph.nodes()) piece.nodes.push_back(&node);
  return piece;
}

/// An exported model and its calibration cache must agree on one name for each tensor.
void make_names_unique(Graph& graph) {
  std::unordered_set<std::string> taken(graph.output_names().begin(), graph.output_names().end());
  for (const Value* input : graph.inputs()) taken.insert(input->name);
  for (Node& node : graph.nodes()) {
    for (Value* result : node.outputs()) {
      if (result->name.empty()) result->name = node.op().name();
      while (!result->is_graph_output() && !taken.insert(result->name).second)
        result->name += formatted(" ({})", result->id());
    }
  }
  for (std::size_t i = graph.outputs().size(); i-- > 0;) {
    if (graph.outputs()[i]->producer() != nullptr) graph.outputs()[i]->name = graph.output_names()[i];
  }
}

class DlaTarget : public Target {
 public:
  DlaTarget(const Chip& chip, const BuildOptions& options, std::vector<std::shared_ptr<const Target>> hosts)
      : chip_(chip),
        options_(options.dla),
        pools_(pools_for(chip, options.dla)),
        arithmetic_(options.precision == Precision::kInt8 ? DType::kInt8 : DType::kFloat16),
        hosts_(std::move(hosts)) {
    if (options_.core >= 0 && options_.core < chip.cores) return;
    throw error(ErrorCode::kInvalidArgument, "{} has no DLA core {}", chip.name, options_.core)
        .hint(formatted("its cores are 0 to {}", chip.cores - 1));
  }

  std::string name() const override { return std::string(chip_.name); }

  void adapt(Graph& graph) const override {
    // A node of the model may have been folded away, so this is no error.
    std::vector<std::string> unmatched;
    for (const DevicePin& pin : options_.pins) {
      if (std::ranges::none_of(graph.nodes(), [&](const Node& node) { return matches(pin, node); }))
        unmatched.push_back(pin.pattern);
    }
    if (!unmatched.empty())
      log_warning("a device is given for '{}', but no node that is left to run matches", join(unmatched, "', '"));
    rewrite_for_dla(
        graph, [&](const Node& node) { return is_wanted(node); },
        [&](const Node& node) { return !broken_rule(node, chip_, arithmetic_); });
    make_names_unique(graph);
  }

  std::optional<std::string> refusal(const Node& node) const override {
    return is_wanted(node) ? broken_rule(node, chip_, arithmetic_) : std::string(kMovedOnRequest);
  }

  // Each kind of objection changes the pieces, so a later kind is looked for only once the earlier are settled.
  std::vector<Objection> review(const std::vector<Piece>& pieces, bool may_choose) const override {
    std::vector<Objection> objections;
    for (const Piece& piece : pieces) {
      for (const Node* node : piece.nodes) {
        if (auto reason = broken_precision_rule(*node)) objections.push_back({node, std::move(*reason)});
      }
    }
    if (!objections.empty()) return objections;
    for (const Piece& piece : pieces)
      std::ranges::move(objections_within(piece, chip_, pools_), std::back_inserter(objections));
    return objections.empty() ? objections_to_whole_pieces(pieces, may_choose) : objections;
  }

  CompiledStage compile(Graph graph, const BuildOptions& options) const override {
    const Piece piece = whole_of(graph);
    SimulatedPiece simulated{name(), {}, describe_resources(piece, pools_)};
    std::unordered_set<std::string> seen;
    for (const Node& node : graph.nodes()) {
      for (const std::string& origin : node.origins) {
        if (!is_reformat(node) && seen.insert(origin).second) simulated.nodes.push_back(origin);
      }
    }
    CompiledStage stage = compile_on_host(graph, options);
    stage.simulated = std::move(simulated);
    return stage;
  }

 private:
  static bool matches(const DevicePin& pin, const Node& node) {
    return std::ranges::any_of(node.origins,
                               [&](const std::string& name) { return matches_wildcard(pin.pattern, name); });
  }

  std::optional<bool> pinned_to_dla(const Node& node) const {
    const auto last = std::find_if(options_.pins.rbegin(), options_.pins.rend(),
                                   [&](const DevicePin& pin) { return matches(pin, node); });
    return last != options_.pins.rend() ? std::optional{last->on_dla} : std::nullopt;
  }

  bool is_wanted(const Node& node) const { return pinned_to_dla(node).value_or(options_.by_default); }

  std::vector<Objection> objections_to_whole_pieces(const std::vector<Piece>& pieces, bool may_choose) const {
    std::vector<Objection> objections;
    const auto object_to = [&](const Piece& piece, const std::string& reason) {
      for (const Node* node : piece.nodes) objections.push_back({node, reason});
    };
    std::vector<std::pair<double, const Piece*>> kept;
    for (const Piece& piece : pieces) {
      const bool asked_for = std::ranges::any_of(
          piece.nodes, [&](const Node* node) { return !only_moves(*node) && pinned_to_dla(*node) == true; });
      if (may_choose && !asked_for && !repays_transfers(piece)) {
        object_to(piece, "its piece would compute too little to repay the transfers to the DLA and back");
      } else {
        kept.emplace_back(operations_of(piece), &piece);
      }
    }
    if (!objections.empty()) return objections;
    std::ranges::stable_sort(kept, [](const auto& a, const auto& b) { return a.first > b.first; });
    for (std::size_t i = chip_.pieces.most; i < kept.size(); ++i) {
      object_to(*kept[i].second,
                formatted("there would be {} pieces, and a DLA core holds {}; the smallest are left out", kept.size(),
                          chip_.pieces.most));
    }
    return objections;
  }

  // That a host fails to simulate a piece says nothing about the DLA, so the piece stays while any host is left.
  CompiledStage compile_on_host(const Graph& piece, const BuildOptions& options) const {
    for (const auto& host : hosts_) {
      Graph graph = piece.clone();
      apply_number_rules(graph, host->name() == "cpu");
      const bool last = host == hosts_.back();
      if (!last &&
          std::ranges::any_of(graph.nodes(), [&](const Node& node) { return host->refusal(node).has_value(); }))
        continue;
      try {
        return host->compile(std::move(graph), options);
      } catch (const Error& fault) {
        if (last || fault.code() == ErrorCode::kCancelled || fault.code() == ErrorCode::kInvalidArgument) throw;
        log_warning("a DLA piece is not simulated on {}: {}", host->name(), fault.message());
      }
    }
    throw Error(ErrorCode::kInternal, "internal error: the DLA has nothing to be simulated on");
  }

  const Chip& chip_;
  DlaOptions options_;
  Pools pools_;
  DType arithmetic_;
  std::vector<std::shared_ptr<const Target>> hosts_;
};

std::string node_count(std::size_t count) {
  return count == 0 ? "a copy" : formatted("{} {}", count, count == 1 ? "node" : "nodes");
}

}  // namespace

std::unique_ptr<Target> make_target(const Chip& chip, const BuildOptions& options,
                                    std::vector<std::shared_ptr<const Target>> hosts) {
  return std::make_unique<DlaTarget>(chip, options, std::move(hosts));
}

BuildOptions with_dla_precision(BuildOptions options) {
  if (find_chip(options.target) == nullptr) {
    if (std::ranges::any_of(options.dla.pins, &DevicePin::on_dla) || options.dla.core != 0)
      log_warning("the settings for a DLA have no effect, because the target is not dla:orin or dla:xavier");
    if (options.dla.export_path.empty()) return options;
    throw Error(ErrorCode::kInvalidArgument, "a model is exported only for a DLA")
        .hint("give the target dla:orin or dla:xavier");
  }
  if (options.precision == Precision::kTf32 || options.precision == Precision::kBf16) {
    throw error(ErrorCode::kInvalidArgument, "the DLA has no {}", options.precision).hint("ask for fp16 or int8");
  }
  if (options.precision == Precision::kFp32) {
    log_info("the DLA has no FP32, so this engine is built in FP16");
    options.precision = Precision::kFp16;
  }
  // The simulation's times say nothing about the DLA, so they must not decide against INT8.
  if (options.precision == Precision::kBest) options.precision = Precision::kInt8;
  if (options.precision == Precision::kInt8 && !options.dla.export_path.empty() &&
      options.calibration_cache_output.empty()) {
    options.calibration_cache_output = options.dla.export_path + ".cache";
  }
  return options;
}

void log_layers(const PlanReport& plan) {
  log_info("---------- Layers Running on DLA ----------");
  for (const StageReport& stage : plan.stages) {
    const std::vector<std::string>& nodes = stage.simulated_nodes;
    if (!nodes.empty())
      log_info("[DlaLayer] {{ForeignNode[{}...{}]}} ({})", nodes.front(), nodes.back(), node_count(nodes.size()));
  }
  log_info("---------- Layers Running on GPU ----------");
  for (const StageReport& stage : plan.stages) {
    for (const LayerReport& layer : stage.layers) {
      if (!stage.simulates.empty()) break;
      log_info("[GpuLayer] {} ({}{})", layer.name, node_count(layer.origins.size()),
               stage.device == "cuda" ? "" : ", here on the CPU");
    }
  }
  for (const std::string& line : plan.summary) log_info("{}", line);
}

}  // namespace ingot::dla
