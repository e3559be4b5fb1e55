#include <algorithm>
#include <cctype>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

/// A tensor with a letter for each axis. The axes of an ellipsis are labelled 1, 2, ... from its right end.
struct Labelled {
  Value* tensor;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }
  Shape extents(std::string_view wanted) const {
    Shape shape;
    for (const char label : wanted) shape.push_back(tensor->shape()[axis_of(label)]);
    return shape;
  }
};

std::string ellipsis_labels(int count) {
  std::string labels;
  for (int label = count; label > 0; --label) labels += static_cast<char>(label);
  return labels;
}

std::string expand_term(std::string term, int ellipsis_axes) {
  const std::size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, [](unsigned char letter) { return letter < 128 && std::isalpha(letter) != 0; })) {
    throw invalid("the term '{}' of its equation has something other than letters", term);
  }
  return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels(ellipsis_axes));
}

Value* arranged(Emitter& e, const Labelled& x, std::string_view labels) {
  std::vector<int> order;
  for (const char label : labels) order.push_back(x.axis_of(label));
  return e.transpose(x.tensor, order);
}

Labelled take_diagonals(Emitter& e, Labelled x) {
  for (int first = 0; first < x.tensor->rank(); ++first) {
    const char label = x.labels[first];
    const std::size_t second = x.labels.find(label, first + 1);
    if (second == std::string::npos) continue;
    Value* moved = e.move_axis(x.tensor, static_cast<int>(second), first);
    const Shape& shape = moved->shape();
    e.require_equal(shape[first], shape[first + 1], "a square to take a diagonal of");
    moved = e.reshape(moved, joined(joined(sub_shape(shape, 0, first), {shape[first] * shape[first + 1]}),
                                    sub_shape(shape, first + 2, moved->rank())));
    x.tensor = e.emit(Gather{first}, {moved, e.mul(e.positions(shape[first]), shape[first] + 1)});
    x.labels.erase(second, 1);
    --first;
  }
  return x;
}

Labelled sum_all_but(Emitter& e, const Labelled& x, std::string_view needed) {
  std::vector<int> axes;
  std::string kept;
  for (const char label : x.labels) {
    if (needed.find(label) == std::string_view::npos) {
      axes.push_back(x.axis_of(label));
    } else {
      kept += label;
    }
  }
  return {e.squeeze(e.reduce(Reduce::Kind::kSum, x.tensor, axes), axes), kept};
}

/// One matrix product: labels of both are batch axes if they are needed later, and are otherwise summed over.
Labelled contract(Emitter& e, Labelled a, Labelled b, const std::string& needed) {
  a = sum_all_but(e, a, needed + b.labels);
  b = sum_all_but(e, b, needed + a.labels);
  std::string batch, rows, summed, columns;
  for (const char label : a.labels)
    (!b.has(label) ? rows : needed.find(label) == std::string::npos ? summed : batch) += label;
  for (const char label : b.labels) {
    if (!a.has(label)) columns += label;
  }
  const Shape depth = broadcast_shape(a.extents(summed), b.extents(summed));
  const auto matrices = [&](const Labelled& x, const std::string& own) {
    Value* full = e.expand(arranged(e, x, batch + own + summed), joined(x.extents(batch + own), depth));
    return e.reshape(full, joined(x.extents(batch), {element_count(x.extents(own)), element_count(depth)}));
  };
  Value* product = e.emit(MatMul{true}, {matrices(a, rows), matrices(b, columns)});
  const Shape shape =
      joined(joined(sub_shape(product->shape(), 0, product->rank() - 2), a.extents(rows)), b.extents(columns));
  return {e.reshape(product, shape), batch + rows + columns};
}

Value* einsum(NodeImport& n) {
  std::string equation = n.text("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow) + ",";
  std::vector<Labelled> terms;
  std::string all_labels;
  int ellipsis_axes = 0;
  for (std::size_t start = 0; start < left.size(); start = left.find(',', start) + 1) {
    const std::string term = left.substr(start, left.find(',', start) - start);
    Value* tensor = n.input(static_cast<int>(terms.size()));
    const int spare = tensor->rank() - static_cast<int>(expand_term(term, 0).size());
    const std::string labels = expand_term(term, spare);
    if (std::ssize(labels) != tensor->rank())
      throw invalid("the term '{}' does not fit the shape {}", term, tensor->shape());
    ellipsis_axes = std::max(ellipsis_axes, spare);
    all_labels += labels;
    terms.push_back(take_diagonals(n, {tensor, labels}));
  }
  if (std::ssize(terms) != n.input_count())
    throw invalid("its equation has {} terms for {} inputs", terms.size(), n.input_count());

  std::string output = expand_term(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), ellipsis_axes);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(all_labels, letter) == 1) output += letter;
  }
  for (const char label : output) {
    if (all_labels.find(label) == std::string::npos || std::ranges::count(output, label) > 1) {
      throw invalid("the result of its equation '{}' has a letter twice, or one that no input has", equation);
    }
  }

  Labelled result = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (std::size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contract(n, result, terms[i], needed);
  }
  return arranged(n, sum_all_but(n, result, output), output);
}

}  // namespace

Rules einsum_rules() { return {{"Einsum", einsum}}; }

}  // namespace ingot::onnx
