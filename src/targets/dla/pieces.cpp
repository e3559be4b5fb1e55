#include "targets/dla/pieces.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "graph/ops/pointwise.h"
#include "precision/roles.h"
#include "targets/dla/layer_rules.h"

namespace ingot::dla {
namespace {

// Our own estimate. A 1x1 convolution of 16 channels in float16 just reaches it, and no lone activation or pool does.
constexpr double kLeastOperationsPerByte = 8;
constexpr std::uint64_t kLeastPoolBytes = 4096;
constexpr std::int64_t kChannelGroupBytes = 32;

bool is_int8(const Value& value) { return value.storage().dtype == DType::kInt8; }

/// In chw16 or chw32, which pad the channels to groups of 32 bytes.
std::uint64_t feature_bytes(const Value& value) {
  Dims dims = evaluate(value.shape());
  if (dims.size() != 4) return element_count(dims) * size_of(value.dtype());
  dims[1] = round_up(dims[1] * (is_int8(value) ? 1 : 2), kChannelGroupBytes).constant();
  return element_count(dims);
}

/// What a run of nodes takes from the pools.
class Usage {
 public:
  explicit Usage(const Piece& piece) : borders_(piece.outputs.begin(), piece.outputs.end()) {}

  void add(const Node& node) {
    const bool int8_weights = !node.narrowed_operands.empty() && node.narrowed_operands[0].dtype == DType::kInt8;
    const Value* result = node.output();
    // A bias or an activation is part of the layer before it, and takes that layer's place in memory.
    const bool in_place =
        node.as<Pointwise>() != nullptr && std::ranges::any_of(node.inputs(), [&](const Value* input) {
          return input->has_one_use() && input->shape() == result->shape() && reads_left_.contains(input);
        });
    if (!borders_.contains(result)) {
      reads_left_[result] = result->uses().size();
      live_bytes_ += feature_bytes(*result);
      if (!in_place) total_bytes += feature_bytes(*result);
      if (!in_place) peak_bytes = std::max(peak_bytes, live_bytes_);
    }
    for (const Value* input : node.inputs()) {
      if (input->constant() != nullptr) weight_bytes += input->constant()->size() * (int8_weights ? 1 : 2);
      const auto entry = reads_left_.find(input);
      if (entry != reads_left_.end() && --entry->second == 0) live_bytes_ -= feature_bytes(*input);
    }
  }

  void start_again() {
    reads_left_.clear();
    live_bytes_ = peak_bytes = total_bytes = weight_bytes = 0;
  }

  std::uint64_t peak_bytes = 0;
  std::uint64_t total_bytes = 0;
  std::uint64_t weight_bytes = 0;

 private:
  std::unordered_set<const Value*> borders_;
  std::unordered_map<const Value*, std::size_t> reads_left_;
  std::uint64_t live_bytes_ = 0;
};

std::string bytes_text(std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

std::optional<std::string> overflow(const Usage& usage, const Chip& chip, const Pools& pools) {
  const auto report = [](std::string_view what, std::uint64_t needed, std::string_view pool, std::uint64_t limit) {
    return formatted("with it, the {} of its piece take {}, and {} is {}", what, bytes_text(needed), pool,
                     bytes_text(limit));
  };
  const auto most_tensor_bytes = static_cast<std::uint64_t>(chip.piece_tensor_bytes.most);
  if (usage.weight_bytes > pools.global_dram_bytes)
    return report("weights", usage.weight_bytes, "the global DRAM pool", pools.global_dram_bytes);
  if (usage.peak_bytes > pools.local_dram_bytes)
    return report("live tensors", usage.peak_bytes, "the local DRAM pool", pools.local_dram_bytes);
  if (usage.total_bytes > most_tensor_bytes)
    return report("inner tensors", usage.total_bytes, "the DLA's limit", most_tensor_bytes);
  return std::nullopt;
}

std::vector<Objection> objections_to_batches(const Piece& piece) {
  const auto batch_of = [](const Node* node) { return node->output()->shape()[0].constant(); };
  std::map<std::int64_t, double> work;
  for (const Node* node : piece.nodes) {
    if (!is_reformat(*node)) work[batch_of(node)] += product_operations(*node);
  }
  std::vector<Objection> objections;
  if (work.size() < 2) return objections;
  const std::int64_t main = std::ranges::max_element(work, {}, [](const auto& entry) { return entry.second; })->first;
  for (const Node* node : piece.nodes) {
    if (is_reformat(*node) || batch_of(node) == main) continue;
    objections.push_back(
        {node, formatted("its batch is {}, and a DLA piece has one batch size, here {}", batch_of(node), main)});
  }
  return objections;
}

std::uint64_t checked_pool(std::string_view name, std::uint64_t given, std::uint64_t otherwise) {
  if (given == 0) return otherwise;
  if (given >= kLeastPoolBytes && std::has_single_bit(given)) return given;
  throw error(ErrorCode::kInvalidArgument, "the DLA's {} pool cannot be {} bytes", name, given)
      .hint("give a power of two, of at least 4 KiB");
}

}  // namespace

Pools pools_for(const Chip& chip, const DlaOptions& options) {
  return {checked_pool("SRAM", options.sram_bytes, chip.sram_bytes),
          checked_pool("local DRAM", options.local_dram_bytes, chip.local_dram_bytes),
          checked_pool("global DRAM", options.global_dram_bytes, chip.global_dram_bytes)};
}

std::vector<Objection> objections_within(const Piece& piece, const Chip& chip, const Pools& pools) {
  std::vector<Objection> objections = objections_to_batches(piece);
  if (!objections.empty()) return objections;
  Usage usage(piece);
  for (const Node* node : piece.nodes) {
    if (is_reformat(*node)) continue;
    usage.add(*node);
    if (auto reason = overflow(usage, chip, pools)) {
      objections.push_back({node, std::move(*reason)});
      usage.start_again();
    }
  }
  return objections;
}

double operations_of(const Piece& piece) {
  double operations = 0;
  for (const Node* node : piece.nodes) operations += product_operations(*node);
  return operations;
}

bool repays_transfers(const Piece& piece) {
  double bytes = 0;
  for (const auto* values : {&piece.inputs, &piece.outputs}) {
    for (const Value* value : *values) bytes += 2 * static_cast<double>(element_count(value->shape()).constant());
  }
  return operations_of(piece) >= kLeastOperationsPerByte * bytes;
}

std::vector<std::string> describe_resources(const Piece& piece, const Pools& pools) {
  std::vector<std::string> lines;
  for (const auto* values : {&piece.inputs, &piece.outputs}) {
    const bool enters = values == &piece.inputs;
    for (const Value* value : *values) {
      const Node* neighbour = !enters ? value->producer() : value->uses().empty() ? nullptr : value->uses()[0].node;
      const bool native = neighbour != nullptr && is_reformat(*neighbour);
      const std::uint64_t bytes =
          native ? element_count(value->shape()).constant() * size_of(value->dtype()) : feature_bytes(*value);
      const std::string how = native ? "in the format asked for"
                                     : formatted("converted {} {}", enters ? "to" : "from",
                                                 is_int8(*value) ? "int8 chw32" : "float16 chw16");
      lines.push_back(
          formatted("{} '{}' {}, {}: {}", enters ? "in" : "out", value->name, value->shape(), how, bytes_text(bytes)));
    }
  }
  Usage usage(piece);
  for (const Node* node : piece.nodes) {
    if (!is_reformat(*node)) usage.add(*node);
  }
  lines.push_back(formatted(
      "pools: weights {} of {} global DRAM; tensors {} of {} local DRAM, {} {} of SRAM", bytes_text(usage.weight_bytes),
      bytes_text(pools.global_dram_bytes), bytes_text(usage.peak_bytes), bytes_text(pools.local_dram_bytes),
      usage.peak_bytes > pools.sram_bytes ? "spilling from" : "within", bytes_text(pools.sram_bytes)));
  return lines;
}

}  // namespace ingot::dla
