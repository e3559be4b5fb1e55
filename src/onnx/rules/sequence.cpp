#include "onnx/rules/rules.h"
#include "onnx/scope.h"

// Sequences and optionals inside a model are taken apart while importing, so their lengths must be known by then.
namespace ingot::onnx {
namespace {

const Values& sequence_input(const NodeImport& n, int index = 0) {
  if (n.object(index).kind != Object::Kind::kSequence) throw invalid("its input {} is not a sequence", index);
  return n.object(index).elements;
}

Value* give(NodeImport& n, Object object) {
  n.set_output(0, std::move(object));
  return nullptr;
}

/// From 0 to `last`, which is also the default.
std::int64_t sequence_position(NodeImport& n, int input, std::int64_t last) {
  const std::int64_t length = std::ssize(sequence_input(n));
  const std::int64_t given = n.has_input(input) ? n.constant_integer(input, "position") : last;
  if (given < -length || given > last || last < 0)
    throw invalid("position {} is outside a sequence of {}", given, length);
  return given < 0 ? given + length : given;
}

Value* sequence_insert(NodeImport& n) {
  Values elements = sequence_input(n);
  elements.insert(elements.begin() + sequence_position(n, 2, std::ssize(elements)), n.input(1));
  return give(n, Object::sequence(elements));
}

Value* sequence_erase(NodeImport& n) {
  Values elements = sequence_input(n);
  elements.erase(elements.begin() + sequence_position(n, 1, std::ssize(elements) - 1));
  return give(n, Object::sequence(elements));
}

Value* sequence_at(NodeImport& n) {
  return sequence_input(n)[sequence_position(n, 1, std::ssize(sequence_input(n)) - 1)];
}

Value* concat_from_sequence(NodeImport& n) {
  Values parts = sequence_input(n);
  if (parts.empty()) throw invalid("its sequence is empty");
  const int axis = normalized_axis(n.integer("axis"), parts[0]->rank() + (n.flag("new_axis") ? 1 : 0));
  for (Value*& part : parts) part = n.flag("new_axis") ? n.unsqueeze(part, axis) : part;
  return n.concat(parts, axis);
}

Value* split_to_sequence(NodeImport& n) {
  Value* x = n.input();
  const int axis = n.axis("axis", 0, x->rank());
  const Extent& size = x->shape()[axis];
  Shape lengths = n.has_input(1) ? n.extents(n.input(1), size) : Shape{1};
  if (!n.has_input(1) || n.input(1)->rank() == 0) {
    const Extent each = lengths[0];
    const Extent count = ceil_div(size, max(each, 1));
    if (!count.is_constant() || count.constant() > std::int64_t{kMaxNodes}) {
      throw unsupported("it splits {} into parts of {}, but a sequence's length must be known at build time", size,
                        each);
    }
    lengths.assign(count.constant(), each);
    if (!lengths.empty()) lengths.back() = size - each * (count - 1);
  }
  Values parts;
  Extent start;
  for (const Extent& length : lengths) {
    Value* part = n.slice(x, axis, start, length);
    parts.push_back(n.has_input(1) || n.flag("keepdims", true) ? part : n.squeeze(part, {axis}));
    start += length;
  }
  n.require_equal(start, size, "lengths that add up to the extent of its axis");
  return give(n, Object::sequence(parts));
}

Value* sequence_map(NodeImport& n) {
  std::vector<Values> results(n.output_count());
  for (std::size_t index = 0; index < sequence_input(n).size(); ++index) {
    Objects inputs;
    for (int i = 0; i < n.input_count(); ++i) {
      inputs.emplace_back(n.object(i).tensor != nullptr ? n.input(i) : sequence_input(n, i).at(index));
    }
    const Objects outputs = Scope(n.scope(), n.target()).import(n.subgraph("body"), inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (outputs.at(i).tensor == nullptr) throw invalid("output {} of its body is no tensor", i);
      results[i].push_back(outputs[i].tensor);
    }
  }
  for (int i = 0; i < n.output_count(); ++i) n.set_output(i, Object::sequence(results[i]));
  return nullptr;
}

Value* optional_element(NodeImport& n) {
  if (!n.has_input(0)) throw invalid("its optional is empty");
  return give(n, n.object(0));
}

}  // namespace

Rules sequence_rules() {
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"Optional", [](NodeImport& n) { return give(n, n.object(0)); }},
      {"OptionalGetElement", optional_element},
      {"OptionalHasElement", [](NodeImport& n) { return n.scalar(n.has_input(0) ? 1 : 0, DType::kBool); }},
      {"SequenceAt", sequence_at},
      {"SequenceConstruct", [](NodeImport& n) { return give(n, Object::sequence(n.inputs())); }},
      {"SequenceEmpty", [](NodeImport& n) { return give(n, Object::sequence({})); }},
      {"SequenceErase", sequence_erase},
      {"SequenceInsert", sequence_insert},
      {"SequenceLength", [](NodeImport& n) { return n.scalar(std::ssize(sequence_input(n)), DType::kInt64); }},
      {"SequenceMap", sequence_map},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace ingot::onnx
