#include "targets/cuda/tuning/trial.h"

#include <algorithm>
#include <cmath>

#include "runtime/cuda/schedule.h"
#include "runtime/cuda/stage.h"
#include "targets/cuda/compiler.h"
#include "targets/cuda/tuning/assembler.h"

namespace ingot::cuda {
namespace {

constexpr int kCheckerThreads = 256;
constexpr int kTimings = 3;
constexpr std::int64_t kLargeWeightBytes = 1 << 20;

/// The number of `Contents` in kernels/trial.cuh.
int contents_of(DType dtype) {
  const std::vector numeric{DType::kFloat32, DType::kFloat16, DType::kBfloat16, DType::kInt8, DType::kFloat64};
  return static_cast<int>(std::ranges::find(numeric, dtype) - numeric.begin());
}

/// Two right tactics differ where a different order of summation tips a rounding, or a comparison that follows it.
double allowed_distance(DType dtype, bool narrowed) {
  if (!is_float(dtype)) return 5e-2;
  return dtype == DType::kBfloat16 || narrowed ? 1e-2 : dtype == DType::kFloat16 ? 2e-3 : 1e-4;
}

/// The launches, reading zeros of their own in place of any large weights.
std::vector<Launch> with_other_weights(std::vector<Launch> launches, std::vector<Buffer>& buffers) {
  for (Launch& launch : launches) {
    for_each_address(launch, [&](Address& address) {
      const Buffer& weights = buffers[address.buffer];
      if (weights.kind != Buffer::Kind::kWeight || weights.bytes.constant() < kLargeWeightBytes) return;
      buffers.push_back({Buffer::Kind::kCounters, weights.name, weights.shape, weights.dtype, weights.bytes});
      address.buffer = static_cast<int>(buffers.size()) - 1;
    });
  }
  return launches;
}

Extent open_extent(const std::string& name) { return Extent::of({name, 0, 1, std::int64_t{1} << 48}); }

}  // namespace

Checker::Checker(const Gpu& gpu)
    : blocks_(std::min(gpu.multiprocessors * gpu.multiprocessors, 4 * gpu.multiprocessors)),
      fill_(load("fill_randomly", 1, gpu.architecture)),
      distance_(load("measure_distance", 3, gpu.architecture)),
      sums_(sizeof(double) * 3 * blocks_ * kCheckerThreads / 32) {}

Checker::Routine Checker::load(const std::string& function, int pointers, int architecture) const {
  const std::string source = formatted(
      "#include \"device.cuh\"\nusing Index = i64;\nusing Offset = i64;\nconstexpr bool kFastMath = false;\n"
      "struct Args {{ void* pointers[{}]; i64 extents[4]; }};\n#include \"trial.cuh\"\n"
      "INGOT_KERNEL(check, {}, 1) {{ {}(args); }}\n",
      pointers, kCheckerThreads, function);
  Plan plan{architecture, {{"check", compile_kernel(source, architecture).image}}};
  Launch launch{0, 0, {blocks_, 1, 1}, kCheckerThreads};
  launch.extents = {open_extent("count"), open_extent("contents"), open_extent("size"), open_extent("seed")};
  for (int i = 0; i < pointers; ++i) {
    plan.buffers.push_back({Buffer::Kind::kOutput, "a trial's tensor", {1}, DType::kUint8, 1, i});
    launch.pointers.push_back({i, 0, true});
  }
  plan.launches = {launch};
  plan.layer_count = 1;
  Routine routine{load_stage(plan)};
  routine.executor = routine.stage->make_executor({});
  return routine;
}

void Checker::run(Routine& routine, const std::vector<void*>& pointers, const DeviceMemory& memory, DType dtype,
                  int seed) {
  Bindings bindings{{"count", memory.bytes() / size_of(dtype)},
                    {"contents", contents_of(dtype)},
                    {"size", size_of(dtype)},
                    {"seed", seed}};
  routine.executor->run({&bindings, {}, pointers, {}, stream()});
}

void Checker::fill(const DeviceMemory& memory, DType dtype, int seed) {
  run(fill_, {memory.data()}, memory, dtype, seed);
}

std::optional<std::string> Checker::compare(const DeviceMemory& found, const DeviceMemory& expected, DType dtype,
                                            bool narrowed) {
  run(distance_, {found.data(), expected.data(), sums_.data()}, found, dtype, 0);
  std::vector<double> sums(sums_.bytes() / sizeof(double));
  copy(sums.data(), sums_.data(), sums_.bytes(), stream());
  stream_.synchronize();
  for (std::size_t i = 3; i < sums.size(); ++i) sums[i % 3] += sums[i];

  // Random operands can land on either side of the edge of a function's domain, or of a type's range.
  const double stray_share = sums[2] * size_of(dtype) / static_cast<double>(found.bytes());
  if (stray_share > 1e-3)
    return formatted("{} of its results are not finite where they should be, or the reverse", sums[2]);
  if (std::sqrt(sums[0]) <= allowed_distance(dtype, narrowed) * std::sqrt(sums[1])) return std::nullopt;
  return formatted("its result is off by {:.1e}", std::sqrt(sums[0] / sums[1]));
}

std::vector<int> written_buffers(const Tactic& tactic) {
  std::vector<int> written;
  for (const Launch& launch : tactic.launches) {
    for_each_address(launch, [&](const Address& address) {
      if (address.written && address.buffer >= 0 && std::ranges::count(written, address.buffer) == 0)
        written.push_back(address.buffer);
    });
  }
  return written;
}

struct Trial::Loaded {
  std::unique_ptr<LoadedStage> stage;
  std::unique_ptr<Executor> executor;
  std::vector<void*> pointers;
  Bindings bindings;

  void run(void* stream) { executor->run({&bindings, {}, pointers, {}, stream}); }
};

void Trial::require_room(std::uint64_t bytes) const {
  for (const auto* held : {&memory_, &expected_}) {
    for (const auto& [number, memory] : *held) bytes += memory.bytes();
  }
  if (budget_bytes_ != 0 && bytes > budget_bytes_) throw Error(ErrorCode::kOutOfMemory, "a trial passes the budget");
}

Trial::Loaded Trial::load(const std::vector<Tactic>& tactics, int repeats, bool cold_weights) {
  Assembler assembler(lowered_.buffers, architecture_);
  for (const Tactic& tactic : tactics) assembler.add(tactic);
  Plan& plan = assembler.plan();
  Loaded loaded{nullptr, nullptr, {}, lowered_.typical};
  for (const auto& [number, in_plan] : assembler.stage_buffers()) {
    Buffer& buffer = plan.buffers[in_plan];
    if (!memory_.contains(number)) {
      const std::uint64_t bytes = std::max<std::int64_t>(16, buffer.bytes.evaluate(lowered_.typical));
      require_room(bytes);
      memory_[number] = DeviceMemory(bytes);
      buffer_seeds_.emplace(number, buffer_seeds_.size());
      refill(number);
    }
    buffer.kind = Buffer::Kind::kOutput;
    buffer.index = static_cast<int>(loaded.pointers.size());
    loaded.pointers.push_back(memory_[number].data());
  }
  const std::vector<Launch> once = plan.launches;
  for (int repeat = 1; repeat < repeats; ++repeat) {
    // The run with the true weights comes last, so that its result is the one that is checked.
    const std::vector<Launch> earlier = cold_weights ? with_other_weights(once, plan.buffers) : once;
    plan.launches.insert(plan.launches.begin(), earlier.begin(), earlier.end());
  }
  if (budget_bytes_ != 0) require_room(weight_bytes(plan) + least_working_bytes(plan, lowered_.typical));
  loaded.stage = load_stage(plan);
  loaded.executor = loaded.stage->make_executor({.shares_budget = budget_bytes_ != 0});
  return loaded;
}

Trial::Trial(Checker& checker, const Lowered& lowered, int architecture, const std::vector<Tactic>& baseline,
             bool narrowed, std::uint64_t budget_bytes)
    : checker_(checker),
      lowered_(lowered),
      architecture_(architecture),
      narrowed_(narrowed),
      budget_bytes_(budget_bytes) {
  Loaded loaded = load(baseline, 1, false);
  loaded.run(checker_.stream());
  for (const Tactic& tactic : baseline) {
    for (const int number : written_buffers(tactic)) {
      const DeviceMemory& result = memory_.at(number);
      if (!expected_.contains(number)) {
        require_room(loaded.stage->device_weight_bytes() + loaded.executor->arena_bytes() + result.bytes());
        expected_[number] = DeviceMemory(result.bytes());
      }
      copy(expected_[number].data(), result.data(), result.bytes(), checker_.stream());
    }
  }
  synchronize(checker_.stream());
}

TrialResult Trial::run(const Tactic& tactic, int repeats, bool cold_weights) {
  Loaded loaded = load({tactic}, repeats, cold_weights);
  const std::vector<int> written = written_buffers(tactic);
  for (const int number : written) refill(number);
  loaded.run(checker_.stream());
  for (const int number : written) {
    auto fault = checker_.compare(memory_.at(number), expected_.at(number), lowered_.buffers[number].dtype, narrowed_);
    if (fault) return {std::move(fault)};
  }
  if (repeats == 0) return {};

  // The first run keeps the GPU busy while the rest are enqueued, so that the host's pace stays out of the times.
  std::vector<Event> marks(kTimings + 1);
  for (Event& mark : marks) {
    loaded.run(checker_.stream());
    mark.record(checker_.stream());
  }
  double least = marks[1].microseconds_since(marks[0]);
  for (int i = 2; i <= kTimings; ++i) least = std::min(least, marks[i].microseconds_since(marks[i - 1]));
  return {std::nullopt, least / repeats};
}

}  // namespace ingot::cuda
