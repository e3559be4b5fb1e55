#include "precision/precision.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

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
#include "precision/synthetic.h"

namespace ingot {
namespace {

// Repairs aim below the tolerance, because fresh inputs differ from the samples and tuned kernels from a trial's.
constexpr double kRepairMargin = 0.8;
// Clipping harms fresh inputs more than the samples that set its threshold, so it has to win on them by this factor.
constexpr double kClippingHandicap = 1.5;
// Where rounding harms a model this much on made-up inputs, other inputs can be several times worse.
constexpr double kThinMargin = 1.0 / 3;
constexpr int kRepairRounds = 4;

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

bool is_for_dla(const BuildOptions& options) { return options.target.starts_with("dla:"); }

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
        grids_(unshield_quantization(graph, !is_for_dla(options))),
        roles_(graph),
        pinned_(resolve_pins(graph, options.pins)),
        choices_(graph, roles_, Precision::kFp32),
        samples_(graph, options),
        judge_(graph),
        repairer_(graph, roles_, pinned_, judge_, options, backend_),
        report_{.requested = options.precision} {}

  PrecisionReport run() {
    annotate(graph_, roles_, choices_);
    Survey survey(graph_, roles_, samples_, options_, backend_);
    choose_from_options();
    if (allows_only(Precision::kFp32)) {
      if (!options_.calibration_cache_output.empty()) warn_of_unwritten_cache();
      backend_.finish(graph_);
    } else {
      const Int8Scales scales(graph_, roles_, choices_);
      const bool cache_can_be_checked = adopt_given_scales(scales);
      measure(survey);
      if (cache_can_be_checked) scales.require_cache_fits(choices_, options_.calibration_cache, samples_.synthetic());
      complete_scales(scales, survey);
      warn_of_vain_check(survey);
      settle_fastest(survey);
      warn_of_thin_margin();
      report_.simulated = backend_.simulated();
    }
    explain_pins(graph_, options_.pins, pinned_);
    summarize(graph_, roles_, choices_, scales_origin_, report_);
    if (report_.samples > 0) {
      if (!grids_.empty() || asks_for_int8(options_.precision)) {
        for (std::string& line : explain_float_products(graph_, roles_, choices_))
          report_.summary.push_back(std::move(line));
      }
      for (const std::string& line : report_.summary) log_info("{}", line);
    }
    report_.summary.insert(report_.summary.end(), caveats_.begin(), caveats_.end());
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

  // Whoever inspects the engine later should learn what its check was worth.
  void warn_for_the_record(std::string caveat) { log_warning("{}", caveats_.emplace_back(std::move(caveat))); }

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
      parse_calibration_cache(MappedFile::open(options_.calibration_cache)->bytes(), options_.calibration_cache);
      log_warning("the calibration cache is not used, because {}",
                  grids_.empty() ? "INT8 was not asked for" : "the model has its own scales");
    }
  }

  // Before anything slow, since a cache may be refused. Returns whether the samples are of a size to check one on.
  bool adopt_given_scales(const Int8Scales& scales) {
    if (!grids_.empty() || !allows(Precision::kInt8)) return false;
    const NamedScales given = given_ranges();
    scales.adopt(given, choices_);
    if (options_.calibration_cache.empty()) {
      if (!given.empty()) scales_origin_ = "from the given ranges";
      return false;
    }
    const NamedScales cached = read_calibration_cache(options_.calibration_cache, names_);
    scales.adopt_cache(cached, options_.calibration_cache, choices_);
    scales.adopt(given, choices_);
    scales_origin_ = "from a calibration cache";
    return samples_.suit_scales(cached) || !samples_.synthetic();
  }

  NamedScales given_ranges() const {
    NamedScales scales = options_.dynamic_ranges;
    for (auto& [name, scale] : scales) scale /= 127;
    return scales;
  }

  void measure(Survey& survey) {
    const bool may_use_half = backend_.has_short_floats && (allows(Precision::kFp16) || allows(Precision::kInt8));
    const bool has_cache = !options_.calibration_cache.empty() || !options_.calibration_cache_output.empty();
    for (std::string& warning : survey.run(judge_, may_use_half || has_cache)) warn_for_the_record(std::move(warning));
    survey.fit_half_ranges(choices_.ranges);
    report_.samples = static_cast<std::int64_t>(judge_.offered());
    report_.synthetic = samples_.synthetic();
  }

  void warn_of_vain_check(const Survey& survey) {
    if (!samples_.synthetic() && are_blank(survey.varieties())) {
      return warn_for_the_record("the samples are all zeros or constant, so the check says nothing of real inputs");
    }
    for (std::size_t output = 0; output < graph_.outputs().size(); ++output) {
      if (judge_.is_informative(output) || !is_float(graph_.outputs()[output]->dtype())) continue;
      return warn_for_the_record(
          formatted("'{}' is empty, all zeros or all NaN even in FP32, so its precision could not be checked{}",
                    graph_.output_names()[output], samples_.synthetic() ? "; give real samples with --data" : ""));
    }
  }

  void warn_of_thin_margin() {
    if (!samples_.synthetic() || report_.uncalibrated) return;
    for (const auto& [output, error] : report_.errors) {
      if (error <= kThinMargin * report_.tolerance || error > report_.tolerance) continue;
      return warn_for_the_record(
          formatted("'{}' is off by {:.1e} on synthetic inputs, so real ones may take it past the tolerance of {:.2g}; "
                    "give real samples with --data",
                    output, error, report_.tolerance));
    }
  }

  void complete_scales(const Int8Scales& scales, const Survey& survey) {
    Calibrator calibrator = options_.calibrator;
    if (grids_.empty() && !scales.observed().empty() && options_.calibration_cache.empty()) {
      if (!samples_.synthetic() && has_calibration_data(survey)) {
        // A DLA build foretells what the board makes of the model, and there the biases stay the model's own.
        const bool corrects_biases = !is_for_dla(options_);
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
    if (report_.uncalibrated || !multiplies_in_int8()) return warn_of_unwritten_cache();
    AtomicFileWriter file(options_.calibration_cache_output);
    file.write(format_calibration_cache(scales.by_name(choices_, names_), calibrator));
    file.commit();
  }

  void warn_of_unwritten_cache() const {
    log_warning("'{}' is not written, because nothing was calibrated", options_.calibration_cache_output);
  }

  bool has_calibration_data(const Survey& survey) {
    if (are_blank(survey.varieties())) {
      if (options_.uncalibrated_int8) return false;
      throw Error(ErrorCode::kInvalidArgument, "the samples are all zeros or constant, so they give no INT8 scales")
          .hint("give real samples; to time INT8 without them, pass --uncalibrated-int8");
    }
    for (std::size_t i = 0; i < graph_.inputs().size(); ++i) {
      const Value& input = *graph_.inputs()[i];
      if (!survey.varieties()[i].is_blank() || !is_float(input.dtype()) || is_mask(input)) continue;
      warn_for_the_record(
          formatted("'{}' is constant in all samples, so the INT8 scales suit no other values of it", input.name));
    }
    return true;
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

  void settle_fastest(const Survey& survey) {
    if (options_.precision != Precision::kBest || !grids_.empty() || !multiplies_in_int8()) {
      settle(survey);
      return;
    }
    Choices halves = choices_;
    for (const Node& node : graph_.nodes()) {
      if (!pinned_.contains(node.id())) halves.nodes[node.id()] = Precision::kFp16;
    }
    annotate(graph_, roles_, halves);
    const double least_half_time = backend_.finish(graph_).microseconds;
    const double mixed_time = settle(survey);
    if (least_half_time == 0 || mixed_time < least_half_time) return;

    Choices mixed = std::exchange(choices_, halves);
    PrecisionReport mixed_report = report_;
    report_.repairs.clear();
    report_.uncalibrated = false;
    const double half_time = settle(survey);
    if (report_.repairs.empty() || half_time <= mixed_time) {
      report_.summary.push_back(formatted("INT8 is left out, because it is no faster here: {:.0f} us against {:.0f} us",
                                          mixed_time, report_.repairs.empty() ? least_half_time : half_time));
      return;
    }
    // Its own repairs have made the engine without INT8 the slower one.
    choices_ = std::move(mixed);
    report_ = std::move(mixed_report);
    settle(survey);
  }

  // Compiles, checks and repairs until the finished engine passes on every sample. Returns its expected time.
  double settle(const Survey& survey) {
    const bool integer = multiplies_in_int8();
    report_.tolerance = options_.tolerance.value_or(integer || !grids_.empty() ? kInt8Tolerance : kHalfTolerance);
    // Made-up inputs are not what the scales were made for, so they give no grounds for a repair.
    const bool only_reports =
        integer && grids_.empty() && (report_.uncalibrated || (samples_.synthetic() && !options_.tolerance));
    double target = kRepairMargin * report_.tolerance;
    // Trials are cheaper than tuning, and INT8 often needs repairs. In 16 bits they are rare.
    if (integer && !only_reports) repairer_.repair(choices_, target, report_.repairs);

    for (int round = 0;; ++round) {
      annotate(graph_, roles_, choices_);
      const Runnable finished = backend_.finish(graph_);
      const std::size_t kept = judge_.kept();
      const Judgement judgement = kept == judge_.offered()
                                      ? judge_.judge(finished)
                                      : judge_.judge_all(finished, survey.truth(), samples_, report_.tolerance);
      report_.errors.clear();
      for (std::size_t i = 0; i < judgement.errors.size(); ++i)
        report_.errors.push_back({graph_.output_names()[i], judgement.errors[i]});
      if (judgement.worst <= report_.tolerance) return finished.microseconds;

      const std::string finding =
          formatted("'{}' was off by {:.1e}", graph_.output_names()[judgement.worst_output], judgement.worst);
      log_verbose("the finished engine fails: {}, and sample {} was the worst", finding, judgement.worst_sample);
      if (only_reports) {
        if (!report_.uncalibrated) {
          warn_for_the_record(formatted(
              "{} on synthetic inputs: the INT8 scales do not suit those, or this model; check the engine with --data",
              finding));
        }
        return finished.microseconds;
      }
      const std::vector<Precision> before = choices_.nodes;
      if (round < kRepairRounds) repairer_.repair(choices_, target, report_.repairs);
      // Unless samples that are new to the trials explain the miss, the trials were too kind.
      if (judge_.kept() == kept || choices_.nodes == before) target /= 2;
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
  Samples samples_;
  Judge judge_;
  Repairer repairer_;
  PrecisionReport report_;
  std::string scales_origin_;
  std::vector<std::string> caveats_;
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
