#include <cstring>

#include "base/file.h"
#include "base/log.h"
#include "engine/engine_file.h"
#include "runtime/engine_state.h"
#include "runtime/plan_choice.h"
#include "runtime/reports.h"

namespace ingot {
namespace {

Engine open_engine(std::string_view bytes, std::shared_ptr<const void> owner, const std::string& subject) {
  OpenedEngine opened = read_engine(bytes, std::move(owner), subject);
  if (opened.contents.precision.uncalibrated) {
    log_warning("{} uses INT8 without calibration: it is good for timing only, and its results are wrong", subject);
  }
  return make_engine(std::move(opened.contents), std::move(opened.metadata));
}

}  // namespace

std::string version() { return INGOT_VERSION; }

TensorTable::TensorTable(const char* role, std::vector<TensorInfo> infos) : role_(role), infos_(std::move(infos)) {
  for (std::size_t i = 0; i < infos_.size(); ++i) indices_.emplace(infos_[i].name, i);
}

std::size_t TensorTable::index_of(std::string_view name) const {
  const auto found = indices_.find(name);
  if (found != indices_.end()) return found->second;
  std::vector<std::string> names;
  for (const TensorInfo& info : infos_) names.push_back(formatted("'{}'", info.name));
  throw error(ErrorCode::kInvalidArgument, "the model has no {} named '{}'", role_, name)
      .hint(names.empty() ? formatted("it has no {}s at all", role_) : formatted("its {}s are {}", role_, join(names)));
}

Engine make_engine(EngineContents contents, Metadata metadata) {
  auto shared = std::make_shared<const EngineContents>(std::move(contents));
  return Engine(std::make_shared<const Engine::State>(
      Engine::State{shared, std::move(metadata), TensorTable("input", describe_inputs(*shared->graph)),
                    TensorTable("output", describe_outputs(*shared->graph)), std::make_shared<Preparation>()}));
}

Engine Engine::load(const std::string& path) {
  const auto file = MappedFile::open(path);
  return open_engine(file->bytes(), file, formatted("'{}'", path));
}

Engine Engine::deserialize(std::string_view bytes) {
  const auto copy = std::make_shared<Tensor>(DType::kUint8, Dims{std::ssize(bytes)});  // For its alignment.
  if (!bytes.empty()) std::memcpy(copy->data(), bytes.data(), bytes.size());
  return open_engine({static_cast<const char*>(copy->data()), bytes.size()}, copy, "the serialized engine");
}

bool Engine::is_engine_file(const std::string& path) {
  const auto file = MappedFile::open(path);
  return starts_like(kEngineFile, file->bytes()) || starts_like_tensorrt_engine(file->bytes());
}

void Engine::save(const std::string& path) const {
  AtomicFileWriter file(path);
  write_engine(*state_->contents, state_->metadata, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

std::string Engine::serialize() const {
  // Growing by doubling would hold the weights up to three times.
  constexpr std::size_t kRoomForPlans = 32 << 20;
  std::string all;
  if (const std::uint64_t weights = weight_bytes(*state_->contents->graph); weights > kRoomForPlans) {
    all.reserve(weights + kRoomForPlans);
  }
  write_engine(*state_->contents, state_->metadata, [&](std::string_view bytes) { all += bytes; });
  return all;
}

const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs.infos(); }
const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs.infos(); }
const TensorInfo& Engine::input(std::string_view name) const { return inputs()[state_->inputs.index_of(name)]; }
const TensorInfo& Engine::output(std::string_view name) const { return outputs()[state_->outputs.index_of(name)]; }
const std::vector<Profile>& Engine::profiles() const { return state_->contents->profiles; }
const Metadata& Engine::metadata() const { return state_->metadata; }
EngineReport Engine::report() const { return describe_engine(*state_->contents); }

Engine Engine::with_metadata(Metadata metadata) const {
  auto state = std::make_shared<State>(*state_);
  state->metadata = std::move(metadata);
  return Engine(std::move(state));
}

const PlanReport& Engine::prepare() const {
  Preparation& preparation = *state_->preparation;
  const std::lock_guard lock(preparation.mutex);
  if (!preparation.plan) {
    const WarningScope warnings;
    auto plan = load_fitting_plan(state_->contents);
    preparation.report = describe_plan(*plan->plan);
    preparation.plan = std::move(plan);
  }
  return preparation.report;
}

}  // namespace ingot
