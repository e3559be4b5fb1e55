#include <algorithm>
#include <cmath>
#include <numeric>

#include "commands.h"
#include "common/files.h"
#include "common/table.h"
#include "common/text.h"
#include "engines.h"

namespace ingot::tools {
namespace {

void print_summary(const Engine& engine, const NamedTensors& outputs) {
  constexpr std::int64_t kShown = 6;
  Table table("<<<<");
  for (const TensorInfo& output : engine.outputs()) {
    const Tensor& tensor = outputs.at(output.name);
    std::vector<std::string> values;
    for (std::int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) {
      values.push_back(is_float(tensor.dtype()) ? fmt::format("{:.5g}", tensor.number_at(i))
                                                : std::to_string(tensor.integer_at(i)));
    }
    if (tensor.size() > kShown) values.emplace_back("...");
    table.add({output.name, to_string(tensor.dtype()), dims_text(tensor.dims()), joined(values, " ")});
  }
  table.print();
}

/// The highest scores of each item of the batch: class, score and label.
void print_top(const std::string& name, const Tensor& scores, int top, const std::vector<std::string>& labels) {
  const std::int64_t items = scores.rank() > 1 ? scores.dims()[0] : 1;
  const std::int64_t classes = items == 0 ? 0 : scores.size() / items;
  if (!labels.empty() && std::ssize(labels) != classes) {
    throw bad_argument("there are {} labels, but output '{}' has {} classes", labels.size(), name, classes)
        .hint("give one label a line, in the order of the classes");
  }
  for (std::int64_t item = 0; item < items; ++item) {
    const auto score = [&](std::int64_t index) { return scores.number_at(item * classes + index); };
    const auto rank_key = [&](std::int64_t index) { return std::isnan(score(index)) ? -HUGE_VAL : score(index); };
    std::vector<std::int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, rank_key);
    order.resize(std::min<std::int64_t>(top, classes));

    fmt::print("{}[{}]\n", printable(name), item);
    Table table(">><");
    for (const std::int64_t index : order) {
      table.add({std::to_string(index), fmt::format("{:#.5g}", score(index)), labels.empty() ? "" : labels[index]});
    }
    table.print();
  }
}

}  // namespace

int run_command(const Arguments& arguments) {
  require_writable_outputs(arguments);
  std::vector<std::string> labels;
  if (!arguments.labels.empty()) {
    labels = read_lines(arguments.labels);
    if (labels.empty()) throw bad_argument("'{}' holds no labels", arguments.labels);
  }

  Session session = open_session(arguments);
  const NamedTensors outputs = session.context.run(session.inputs);
  const Engine& engine = session.context.engine();
  if (!arguments.output.empty()) save_outputs(arguments.output, outputs);

  const int top = arguments.top == 0 && !labels.empty() ? 5 : arguments.top;
  if (top > 0 && !engine.outputs().empty()) {
    const std::string& first = engine.outputs()[0].name;
    print_top(first, outputs.at(first), top, labels);
  } else if (arguments.output.empty()) {
    print_summary(engine, outputs);
  }
  return 0;
}

}  // namespace ingot::tools
