#include "engine/engine_file.h"

#include <algorithm>
#include <cstring>

#include "engine/stored_graph.h"

namespace ingot {

// The public structs know nothing of storage, so their fields are listed here.
template <>
inline constexpr auto kFieldsOf<ShapeRange> =
    std::tuple{Field{"min", &ShapeRange::min}, Field{"opt", &ShapeRange::opt}, Field{"max", &ShapeRange::max}};

template <>
inline constexpr auto kFieldsOf<MovedNode> =
    std::tuple{Field{"name", &MovedNode::name}, Field{"op", &MovedNode::op}, Field{"from", &MovedNode::from},
               Field{"to", &MovedNode::to}, Field{"reason", &MovedNode::reason}};

template <>
inline constexpr auto kFieldsOf<PrecisionReport::OutputError> = std::tuple{
    Field{"name", &PrecisionReport::OutputError::name}, Field{"error", &PrecisionReport::OutputError::error}};

template <>
inline constexpr auto kFieldsOf<PrecisionReport::Repair> =
    std::tuple{Field{"name", &PrecisionReport::Repair::name}, Field{"action", &PrecisionReport::Repair::action},
               Field{"reason", &PrecisionReport::Repair::reason}};

template <>
inline constexpr auto kFieldsOf<PrecisionReport::Range> =
    std::tuple{Field{"name", &PrecisionReport::Range::name}, Field{"peak", &PrecisionReport::Range::peak},
               Field{"dtype", &PrecisionReport::Range::dtype}, Field{"scale", &PrecisionReport::Range::scale}};

template <>
inline constexpr auto kFieldsOf<PrecisionReport> =
    std::tuple{Field{"requested", &PrecisionReport::requested},   Field{"tolerance", &PrecisionReport::tolerance},
               Field{"samples", &PrecisionReport::samples},       Field{"synthetic", &PrecisionReport::synthetic},
               Field{"simulated", &PrecisionReport::simulated},   Field{"uncalibrated", &PrecisionReport::uncalibrated},
               Field{"work_share", &PrecisionReport::work_share}, Field{"errors", &PrecisionReport::errors},
               Field{"repairs", &PrecisionReport::repairs},       Field{"summary", &PrecisionReport::summary},
               Field{"ranges", &PrecisionReport::ranges}};

template <>
inline constexpr auto kFieldsOf<TargetPlan> =
    std::tuple{Field{"target", &TargetPlan::target}, Field{"slots", &TargetPlan::slots},
               Field{"stages", &TargetPlan::stages}, Field{"moved", &TargetPlan::moved}};

template <>
inline constexpr auto kFieldsOf<EngineContents> = std::tuple{Field{"built_by", &EngineContents::built_by},
                                                             Field{"model", &EngineContents::model},
                                                             Field{"graph", &EngineContents::graph},
                                                             Field{"profiles", &EngineContents::profiles},

                                                             Field{"fixed_inputs", &EngineContents::fixed_inputs},
                                                             Field{"options", &EngineContents::options},
                                                             Field{"precision", &EngineContents::precision},
                                                             Field{"plans", &EngineContents::plans}};

template <>
inline constexpr auto kFieldsOf<OpenedEngine> =
    std::tuple{Field{"contents", &OpenedEngine::contents}, Field{"metadata", &OpenedEngine::metadata}};

namespace {

void require_contents(bool holds, const char* fault) {
  if (!holds) throw Error(ErrorCode::kInvalidEngine, fault);
}

void check_plan(const TargetPlan& plan, const Graph& graph) {
  Values borders = graph.inputs();
  borders.insert(borders.end(), graph.outputs().begin(), graph.outputs().end());
  require_contents(plan.slots.size() >= borders.size(), "a plan lacks inputs or outputs");
  for (std::size_t i = 0; i < borders.size(); ++i) {
    require_contents(plan.slots[i].type == borders[i]->type(), "a plan does not match its graph");
  }
  for (const Slot& slot : plan.slots) require_known(slot.type.dtype);

  std::vector<bool> written(plan.slots.size());
  std::fill_n(written.begin(), graph.inputs().size(), true);
  const auto exists = [&](int slot) { return slot >= 0 && slot < std::ssize(written); };
  for (const PlacedStage& stage : plan.stages) {
    for (const int slot : stage.inputs) require_contents(exists(slot) && written[slot], "a stage reads nothing");
    for (const int slot : stage.outputs) {
      require_contents(exists(slot) && !written[slot], "a stage writes to the wrong place");
      written[slot] = true;
    }
    for (const LayerRecord& layer : stage.compiled.layers) require_known(layer.arithmetic);
  }
  require_contents(std::count(written.begin(), written.end(), false) == 0, "a plan leaves a tensor unwritten");
}

void check_contents(const EngineContents& contents) {
  require_contents(contents.graph != nullptr && !contents.profiles.empty(), "it has no graph or no profile");
  for (const Profile& profile : contents.profiles) {
    for (const Value* input : contents.graph->inputs()) {
      const auto found = profile.find(input->name);
      require_contents(found != profile.end(), "a profile lacks an input");
      for (const Dims* dims : {&found->second.min, &found->second.opt, &found->second.max}) {
        require_contents(dims->size() == input->shape().size(), "a profile has the wrong rank");
      }
    }
  }
  for (const PrecisionReport::Range& range : contents.precision.ranges) require_known(range.dtype);
  for (const TargetPlan& plan : contents.plans) check_plan(plan, *contents.graph);
}

}  // namespace

bool starts_like_tensorrt_engine(std::string_view bytes) {
  const auto has_magic = [](std::string_view plan) { return plan.starts_with("ptrt") || plan.starts_with("ftrt"); };
  if (has_magic(bytes)) return true;
  // Ultralytics puts a length and that much JSON in front.
  std::uint32_t length = 0;
  if (bytes.size() <= sizeof length) return false;
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  return bytes.front() == '{' && length < bytes.size() && has_magic(bytes.substr(length));
}

void write_engine(const EngineContents& contents, const Metadata& metadata, const ByteSink& sink) {
  Datum::Record root{{"contents", "metadata"}, {}};
  root.values.push_back(to_datum(contents));
  root.values.push_back(to_datum(metadata));
  write_container(kEngineFile, {std::move(root)}, sink);
}

OpenedEngine read_engine(std::string_view bytes, std::shared_ptr<const void> owner, const std::string& subject) {
  if (starts_like_tensorrt_engine(bytes)) {
    throw error(ErrorCode::kInvalidEngine, "{} was made by TensorRT, whose engines only TensorRT can read", subject)
        .hint("build an engine from the ONNX model: ingot build MODEL -o ENGINE");
  }
  if (!bytes.empty() && !starts_like(kEngineFile, bytes)) {
    throw error(ErrorCode::kInvalidEngine, "{} is not an Ingot engine", subject)
        .hint(bytes.starts_with("version https://git-lfs")
                  ? "it is a Git LFS pointer: fetch the real file with 'git lfs pull'"
                  : "if it is an ONNX model, build it first: ingot build MODEL -o ENGINE");
  }
  const OpenedContainer container = read_container(kEngineFile, bytes, std::move(owner), subject);
  try {
    auto opened = from_datum<OpenedEngine>(container.contents);
    opened.contents.format_version = container.version;
    check_contents(opened.contents);
    return opened;
  } catch (const Error& fault) {
    throw damaged(subject, fault.message());
  }
}

}  // namespace ingot
