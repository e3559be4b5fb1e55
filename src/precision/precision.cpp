#include "precision/precision.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/file.h"
#include "base/log.h"
#include "graph/ops/snap_to_grid.h"
#include "precision/balance.h"
#include "precision/bias_correction.h"
#include "precision/int8_scales.h"
#include "precision/pins.h"
#include "precision/quantized_model.h"
#include "precision/repair.h"
#include "precision/summary.h"
#include "precision/survey.h"

namespace ingot {
namespace {

// Repairs aim below the tolerance, because fresh inputs differ from the samples and tuned kernels from a trial's.
constexpr double kRepairMargin = 0.8;
// Clipping harms fresh inputs more than the samples that set its threshold, so it has to win on them by this factor.
constexpr double kClippingHandicap = 1.5;
constexpr int kRepairRounds = 2;

bool asks_for_int8(Precision precision) { return precision == Precision::kInt8 || precision == Precision::kBest; }

std::string calibrator_name(Calibrator calibrator) {
  constexpr std::array kNames{"auto", "entropy", "min-max", "percentile", "least squares"};
  return kNames.at(static_cast<std::size_t>(calibrator));
}

void check_precision_options(const BuildOptions& options, const ModelNames& names) {
  if (options.tolerance && !(*options.tolerance > 0)) {
    throw error(ErrorCode::kInvalidArgument, "the tolerance must be positive, not {}", *options.tolerance);
  }
  if (!(options.calibration_percentile > 0 && options.calibration_percentile <= 100)) {
    throw error(ErrorCode::kInvalidArgument, "the percentile must be above 0 and at most 100, not {}",
                options.calibration_percentile);
  }
  for (const auto& [name, range] : options.dynamic_ranges) {
    if (!names.tensors.contains(name))
      throw error(ErrorCode::kInvalidArgument, "a dynamic range is given for '{}', which is no tensor of the model",
                  name);
    if (!(range >= 0 && std::isfinite(range)))
      throw error(ErrorCode::kInvalidArgument, "the dynamic range of '{}' cannot be {}", name, range);
  }
  check_pins(options.pins, names);
}

// Scales that are read or written by name are those of the model's own tensors, which must then stay as they are.
bool may_balance(const Graph& graph, const BuildOptions& options) {
  const auto is_quantiser = [](const Node& node) { return node.as<SnapToGrid>() != nullptr; };
  return asks_for_int8(options.precision) && options.data && options.calibration_cache.empty() &&
         options.calibration_cache_output.empty() && options.dynamic_ranges.empty() &&
         std::none_of(graph.nodes().begin(), graph.nodes().end(), is_quantiser);
}

class PrecisionStage {
 public:
  PrecisionStage(Graph& graph, const ModelNames& names, const BuildOptions& options, const Backend& backend)
      : graph_(graph),
        names_(names),
        options_(options),
        backend_(with_corrected_biases(backend)),
        grids_(unshield_quantization(graph)),
        roles_(graph),
        pinned_(resolve_pins(graph, options.pins)),
        choices_(graph, roles_, Precision::kFp32),
        samples_(graph, options),
        repairer_(graph, roles_, pinned_, judge_, options, backend_),
        report_{.requested = options.precision} {}

  PrecisionReport run() {
    annotate(graph_, roles_, choices_);
    Survey survey(graph_, roles_, samples_, options_, backend_);
    choose_from_options();
    if (allows_only(Precision::kFp32)) {
      backend_.finish(graph_);
    } else {
      const Int8Scales scales(graph_, roles_, choices_);
      adopt_given_scales(scales);
      measure(survey);
      complete_scales(scales, survey);
      settle_fastest();
    }
    warn_of_unmet_pins(graph_, pinned_);
    summarize(graph_, roles_, choices_, scales_origin_, report_);
    if (report_.samples > 0) {
      for (const std::string& line : report_.summary) log_info("{}", line);
    }
    biases_.apply(graph_);
    return report_;
  }

 private:
  // Which biases change depends on the choices, so the stage's own graph keeps the model's until they are final.
  Backend with_corrected_biases(Backend backend) {
    for (auto* compile : {&backend.trial, &backend.finish}) {
      *compile = [this, plain = *compile](const Graph& graph) {
        Graph corrected = graph.clone();
        biases_.apply(corrected);
        return plain(corrected);
      };
    }
    return backend;
  }

  bool allows(Precision precision) const {
    return std::any_of(graph_.nodes().begin(), graph_.nodes().end(),
                       [&](const Node& node) { return choices_.nodes[node.id()] == precision; });
  }

  bool allows_only(Precision precision) const {
    return std::all_of(graph_.nodes().begin(), graph_.nodes().end(),
                       [&](const Node& node) { return choices_.nodes[node.id()] == precision; });
  }

  bool multiplies_in_int8() {
    annotate(graph_, roles_, choices_);
    return std::any_of(graph_.nodes().begin(), graph_.nodes().end(),
                       [](const Node& node) { return arithmetic_of(node) == Precision::kInt8; });
  }

  void choose_from_options() {
    const Precision precision = options_.precision;
    // A model that is quantised already has said which layers are INT8.
    const Precision integer = grids_.empty() ? Precision::kInt8 : Precision::kFp16;
    choices_ = Choices(graph_, roles_, asks_for_int8(precision) ? integer : precision);
    if (!grids_.empty()) {
      adopt_grids(graph_, roles_, grids_, choices_);
      scales_origin_ = "the model's own";
    }
    for (const auto& [id, pin] : pinned_) choices_.nodes[id] = pin;
    choices_.has_short_floats = backend_.has_short_floats;
    if (!backend_.has_short_floats && !allows_only(Precision::kFp32) && !allows(Precision::kInt8)) {
      report_.summary.emplace_back("this target has no floats shorter than FP32, so the engine computes in FP32");
      log_info("{}", report_.summary.back());
      choices_.nodes.assign(choices_.nodes.size(), Precision::kFp32);
    }
    if (!options_.calibration_cache.empty() && (!grids_.empty() || !allows(Precision::kInt8))) {
      log_warning("the calibration cache is not used, because {}",
                  grids_.empty() ? "INT8 was not asked for" : "the model has its own scales");
    }
  }

  // Before anything slow, since a cache may be refused.
  void adopt_given_scales(const Int8Scales& scales) {
    if (!grids_.empty() || !allows(Precision::kInt8)) return;
    if (!options_.calibration_cache.empty()) {
      scales.adopt(given_ranges(), choices_);
      scales.adopt_cache(read_calibration_cache(options_.calibration_cache, names_), options_.calibration_cache,
                         choices_);
      scales_origin_ = "from a calibration cache";
    } else if (!options_.dynamic_ranges.empty()) {
      scales_origin_ = "from the given ranges";
    }
    scales.adopt(given_ranges(), choices_);
  }

  NamedScales given_ranges() const {
    NamedScales scales = options_.dynamic_ranges;
    for (auto& [name, scale] : scales) scale /= 127;
    return scales;
  }

  void measure(Survey& survey) {
    const bool may_use_half = backend_.has_short_floats && (allows(Precision::kFp16) || allows(Precision::kInt8));
    survey.run(judge_, may_use_half || !options_.calibration_cache_output.empty());
    survey.fit_half_ranges(choices_.ranges);
    report_.samples = static_cast<std::int64_t>(judge_.cases());
    report_.synthetic = samples_.synthetic();
    report_.simulated = backend_.simulated;
    if (const std::optional<std::size_t> output = judge_.void_output()) {
      log_warning("'{}' is all NaN even in FP32, so its precision could not be checked{}",
                  graph_.output_names()[*output], samples_.synthetic() ? "; give real samples with --data" : "");
    }
  }

  void complete_scales(const Int8Scales& scales, const Survey& survey) {
    Calibrator calibrator = options_.calibrator;
    if (grids_.empty() && !scales.observed().empty() && options_.calibration_cache.empty()) {
      if (!samples_.synthetic()) {
        // A DLA build foretells what the board makes of the model, and there the biases stay the model's own.
        const bool corrects_biases = !options_.target.starts_with("dla:");
        const auto observe = [&](const Value& value, const Tensor& tensor) {
          if (corrects_biases) biases_.observe(value, tensor);
        };
        calibrator = calibrate(scales, survey.histograms(scales.observed(), observe));
      } else if (options_.uncalibrated_int8) {
        scales.invent(choices_);
        report_.uncalibrated = true;
        scales_origin_ = "invented, so this engine is good for timing only";
      } else if (options_.dynamic_ranges.empty()) {
        log_warning(
            "INT8 needs scales, so this engine is {}. For INT8, give samples with --data, a calibration cache, "
            "or a model with Q/DQ nodes; to time INT8 without them, pass --uncalibrated-int8",
            backend_.has_short_floats ? "16-bit" : "FP32");
      }
    }
    if (options_.calibration_cache_output.empty()) return;
    if (report_.uncalibrated || !multiplies_in_int8()) {
      return log_warning("'{}' is not written, because nothing was calibrated", options_.calibration_cache_output);
    }
    AtomicFileWriter file(options_.calibration_cache_output);
    file.write(format_calibration_cache(scales.by_name(choices_, names_), calibrator));
    file.commit();
  }

  Calibrator calibrate(const Int8Scales& scales, const std::map<int, Histogram>& histograms) {
    const auto apply = [&](Calibrator calibrator) {
      scales.calibrate(histograms, calibrator, options_.calibration_percentile, choices_);
      scales.adopt(given_ranges(), choices_);
    };
    Calibrator best = options_.calibrator;
    if (best == Calibrator::kAuto) {
      double least = INFINITY;
      best = Calibrator::kMinMax;
      for (const Calibrator next :
           {Calibrator::kMinMax, Calibrator::kLeastSquares, Calibrator::kPercentile, Calibrator::kEntropy}) {
        apply(next);
        const double found = repairer_.try_out(choices_).typical;
        log_verbose("calibration by {}: typical error {:.2e}", calibrator_name(next), found);
        const double risked = next == Calibrator::kMinMax ? found : found * kClippingHandicap;
        if (risked >= least) continue;
        least = risked;
        best = next;
      }
    }
    apply(best);
    scales_origin_ = formatted("calibrated by {}", calibrator_name(best));
    return best;
  }

  void settle_fastest() {
    if (options_.precision != Precision::kBest || !grids_.empty() || !multiplies_in_int8()) {
      settle();
      return;
    }
    Choices halves = choices_;
    for (const Node& node : graph_.nodes()) {
      if (!pinned_.contains(node.id())) halves.nodes[node.id()] = Precision::kFp16;
    }
    annotate(graph_, roles_, halves);
    const double half_time = backend_.finish(graph_).microseconds;
    const double mixed_time = settle();
    if (half_time == 0 || mixed_time < half_time) return;
    report_.summary.push_back(formatted("INT8 is left out, because it is no faster here: {:.0f} us against {:.0f} us",
                                        mixed_time, half_time));
    report_.repairs.clear();
    report_.uncalibrated = false;
    choices_ = halves;
    settle();
  }

  // Compiles, checks and repairs until the finished engine passes. Returns its expected time.
  double settle() {
    const bool integer = multiplies_in_int8();
    report_.tolerance = options_.tolerance.value_or(integer || !grids_.empty() ? kInt8Tolerance : kHalfTolerance);
    // Made-up inputs are not what the scales were made for, so they give no grounds for a repair.
    const bool only_reports =
        integer && grids_.empty() && samples_.synthetic() && (report_.uncalibrated || !options_.tolerance);
    double target = kRepairMargin * report_.tolerance;
    // Trials are cheaper than tuning, and INT8 often needs repairs. In 16 bits they are rare.
    if (integer && !only_reports) repairer_.repair(choices_, target, report_.repairs);

    for (int round = 0;; ++round) {
      annotate(graph_, roles_, choices_);
      const Runnable finished = backend_.finish(graph_);
      const Judgement judgement = judge_.judge(finished);
      report_.errors.clear();
      for (std::size_t i = 0; i < judgement.errors.size(); ++i)
        report_.errors.push_back({graph_.output_names()[i], judgement.errors[i]});
      if (judgement.worst <= report_.tolerance) return finished.microseconds;

      const std::string finding =
          formatted("'{}' was off by {:.1e}", graph_.output_names()[judgement.worst_output], judgement.worst);
      if (only_reports) {
        if (!report_.uncalibrated)
          log_warning("{} on synthetic inputs, which its INT8 scales may not suit; check the engine with --data",
                      finding);
        return finished.microseconds;
      }
      const std::vector<Precision> before = choices_.nodes;
      if (round < kRepairRounds) repairer_.repair(choices_, target, report_.repairs);
      target /= 2;
      if (choices_.nodes == before && round < kRepairRounds) repairer_.repair(choices_, target, report_.repairs);
      if (choices_.nodes == before) repairer_.give_up(choices_, finding, report_.repairs);
      if (choices_.nodes != before) continue;
      throw error(ErrorCode::kAccuracy, "no engine meets the tolerance of {:.2g}: {} with every layer in FP32{}",
                  report_.tolerance, finding, pinned_.empty() ? "" : " that is not pinned")
          .hint(pinned_.empty() ? "raise the tolerance, or build with --precision fp32"
                                : "loosen the pins, or raise the tolerance");
    }
  }

  Graph& graph_;
  const ModelNames& names_;
  const BuildOptions& options_;
  BiasCorrection biases_;
  const Backend backend_;
  const GridSteps grids_;
  const Roles roles_;
  const std::map<int, Precision> pinned_;
  Choices choices_;
  const Samples samples_;
  Judge judge_;
  Repairer repairer_;
  PrecisionReport report_;
  std::string scales_origin_;
};

}  // namespace

ModelNames prepare_precision(Graph& graph, const BuildOptions& options) {
  ModelNames names;
  for (const Node& node : graph.nodes()) names.nodes.insert(node.origins.begin(), node.origins.end());
  for (int id = 0; id < graph.value_id_limit(); ++id) names.tensors.insert(graph.value(id)->name);
  check_precision_options(options, names);
  if (options.precision != Precision::kFp32 && options.precision != Precision::kTf32) shield_quantization(graph);
  return names;
}

PrecisionReport choose_precision(Graph& graph, const ModelNames& names, const BuildOptions& options,
                                 const Backend& backend) {
  if (may_balance(graph, options)) balance_channels(graph, Samples(graph, options), backend);
  return PrecisionStage(graph, names, options, backend).run();
}

void assign_precision(Graph& graph, Precision precision) {
  const Roles roles(graph);
  Choices choices(graph, roles, asks_for_int8(precision) ? Precision::kInt8 : precision);
  Int8Scales(graph, roles, choices).invent(choices);
  annotate(graph, roles, choices);
}

}  // namespace ingot
