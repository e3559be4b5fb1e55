#include "targets/dla/board.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "base/log.h"
#include "onnx/export.h"
#include "precision/calibration_cache.h"
#include "precision/roles.h"

namespace ingot::dla {
namespace {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_=./:,").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Products stay off the board's DLA where they did here, since some were moved to keep the engine accurate.
void add_layer_flags(const Graph& graph, const TargetPlan& plan, std::vector<std::string>& words) {
  std::set<std::string> moved;
  for (const MovedNode& node : plan.moved) moved.insert(node.name);
  std::vector<std::string> on_gpu;
  std::vector<std::string> in_fp32;
  for (const Node& node : graph.nodes()) {
    if (multiplied_operands(node) == 0 || !moved.contains(join(node.origins, " + "))) continue;
    const std::string name = onnx::exported_name(node);
    on_gpu.push_back(name + ":GPU");
    // TensorRT does not rescale float16, and only its newest releases have bfloat16.
    const auto is_plain = [](const Storage& s) { return s.dtype == DType::kInt8 || s == Storage{DType::kFloat16}; };
    if (node.narrowed_operands.empty() || !std::ranges::all_of(node.narrowed_operands, is_plain))
      in_fp32.push_back(name + ":fp32");
  }
  if (!on_gpu.empty()) words.push_back("--layerDeviceTypes=" + join(on_gpu, ","));
  if (!in_fp32.empty())
    words.insert(words.end(), {"--precisionConstraints=obey", "--layerPrecisions=" + join(in_fp32, ",")});
}

void write_whole(const std::string& path, std::string_view contents) {
  AtomicFileWriter file(path);
  file.write(contents);
  file.commit();
}

}  // namespace

void export_for_board(const Graph& graph, const TargetPlan& plan, const PrecisionReport& precision,
                      const BuildOptions& options) {
  const DlaOptions& dla = options.dla;
  const onnx::ExportedModel model = onnx::export_model(graph);
  write_whole(dla.export_path, model.bytes);
  const std::string& cache = options.calibration_cache_output;
  const bool has_scales = precision.work_share.contains("int8") && !precision.uncalibrated;
  const bool calibrated = has_scales && !cache.empty();
  if (has_scales && !calibrated)
    log_warning("the export leaves out the model's INT8 scales; to have them written too, pass --precision int8");
  // A cache that names tensors which its model lacks is taken for another model's. A pipe cannot be read back.
  if (calibrated && std::filesystem::is_regular_file(cache))
    write_whole(cache, calibration_cache_of_only(model.tensors, MappedFile::open(cache)->bytes()));

  std::vector<std::string> words{"trtexec", "--onnx=" + file_name(dla.export_path),
                                 formatted("--useDLACore={}", dla.core), "--fp16"};
  if (calibrated) words.insert(words.end(), {"--int8", "--calib=" + file_name(cache)});
  // Even with every layer on the DLA, it is the GPU that converts plain inputs and outputs.
  words.emplace_back("--allowGPUFallback");
  std::vector<std::string> pools;
  for (const auto& [pool, bytes] : {std::pair{"dlaSRAM", dla.sram_bytes},
                                    {"dlaLocalDRAM", dla.local_dram_bytes},
                                    {"dlaGlobalDRAM", dla.global_dram_bytes}}) {
    if (bytes != 0) pools.push_back(formatted("{}:{}", pool, static_cast<double>(bytes) / 0x1p20));
  }
  if (!pools.empty()) words.push_back("--memPoolSize=" + join(pools, ","));
  add_layer_flags(graph, plan, words);
  words.emplace_back("--saveEngine=model.engine");
  std::ranges::transform(words, words.begin(), shell_word);
  log_info("wrote '{}'{}; on the board, run:\n  {}", dla.export_path, calibrated ? formatted(" and '{}'", cache) : "",
           join(words, " "));
}

}  // namespace ingot::dla
