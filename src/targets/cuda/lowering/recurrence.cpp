#include "targets/cuda/lowering/recurrence.h"

#include <algorithm>

#include "graph/ops/recurrence.h"
#include "targets/cuda/lowering/samplers.h"

namespace ingot::cuda {
namespace {

/// An LSTM of this many units fills the 48 KiB of shared memory that every GPU has.
constexpr std::int64_t kMostRecurrentUnits = 2048;

}  // namespace

std::optional<std::string> recurrence_refusal(const Node& node) {
  if (node.output()->shape()[3].constant() <= kMostRecurrentUnits) return std::nullopt;
  return formatted("the GPU's recurrent kernel takes at most {} units", kMostRecurrentUnits);
}

Candidates list_recurrence(const Site& site) {
  constexpr double kBytesPerCycle = 32;  // From L2 to one multiprocessor.
  const Node& node = site.anchor();
  const Recurrence& op = *node.as<Recurrence>();
  const Shape& result = node.output()->shape();
  const std::int64_t hidden = result[3].constant();
  const int threads = static_cast<int>(std::clamp<std::int64_t>(ceil_div(hidden, std::int64_t{4}), 1, 32) * 32);
  const std::string name = formatted("recurrence_t{}", threads);
  const auto write = [=, &node](Tactic& tactic) {
    KernelWriter kernel = site.kernel(tactic);
    int operand = 0;
    for (const char* reader : {"projected", "weights", "bias", "initial", "active"}) {
      site.add_reader(kernel, reader, operand, Space::by_axis(node.input(operand)->shape()));
      ++operand;
    }
    set_enumerator(kernel, "kCell", "Cell", static_cast<int>(op.cell));
    kernel.set("kThreads", threads);
    kernel.set("kHidden", hidden);
    kernel.set("kGates", op.gates());
    kernel.set("kStates", op.states());
    kernel.set_extent("steps", result[0]);
    site.add_stores(kernel, Space::by_axis(result));
    kernel.finish(name, "recurrence.cuh", "recurrence<Config, Body>(args)",
                  {{result[2]}, threads, static_cast<int>((op.gates() + op.states()) * hidden * 4)});
  };
  const double cycles = typical(result[0]) * 4 * typical(element_count(node.input(1)->shape())) / kBytesPerCycle;
  return {{name, site.gpu().launch_microseconds() + cycles / site.gpu().cycles_per_microsecond, write}};
}

}  // namespace ingot::cuda
