#include "onnx/graph_in_progress.h"

#include <algorithm>

#include "graph/inference.h"
#include "graph/ops/control.h"
#include "graph/ops/sources.h"

namespace ingot::onnx {

GraphInProgress::GraphInProgress(const GraphInProgress* outer)
    : open_extents(outer->open_extents), stretched(outer->stretched), outer_(outer), depth_(outer->depth_ + 1) {
  if (!outer->newest_symbol_) return;
  newest_symbol_ = outer->newest_symbol_;
  first_own_symbol_ = fresh_symbol_number(*newest_symbol_) + 1;
  // A graph numbers its symbols after those that it has seen, and a body's must differ from the outer ones.
  graph.erase(graph.add_node(Iota{Extent::of(*newest_symbol_)}, {}));
}

Value* GraphInProgress::adopt(Value* value) {
  if (value->id() < graph.value_id_limit() && graph.value(value->id()) == value) return value;
  Value*& own = adopted_[value];
  if (own != nullptr) return own;
  if (const Tensor* tensor = value->constant()) return own = graph.add_constant(*tensor, value->name);
  TensorType type = value->type();
  for (Extent& extent : type.shape) extent = extent.substitute(assumed);
  own = graph.add_input(value->name, std::move(type));
  if (std::optional<Elements> elements = outer_->known.of(*value)) {
    for (std::optional<Ratio>& element : *elements) {
      if (element) element->numerator = element->numerator.substitute(assumed);
    }
    known.set(*own, std::move(*elements));
  }
  captured.push_back(value);
  return own;
}

void GraphInProgress::note_symbols(const Node& node) {
  for (const Value* result : node.outputs()) {
    for (const Extent& extent : result->shape()) {
      const Symbol* symbol = extent.as_symbol();
      const int newest = newest_symbol_ ? fresh_symbol_number(*newest_symbol_) : -1;
      if (symbol != nullptr && fresh_symbol_number(*symbol) > newest) newest_symbol_ = *symbol;
    }
  }
}

std::string GraphInProgress::local_suffix() const { return formatted("#body{}", depth_); }

Extent GraphInProgress::local_symbol(const std::string& name) const {
  return Extent::of({name + local_suffix(), 0, 16, INT32_MAX});
}

TensorType GraphInProgress::seen_from_outside(TensorType type) const {
  const auto is_own = [&](const Symbol& symbol) {
    return fresh_symbol_number(symbol) >= first_own_symbol_ || symbol.name.ends_with(local_suffix());
  };
  for (Extent& extent : type.shape) {
    if (std::ranges::any_of(extent.symbols(), is_own)) extent = kOpenExtent;
  }
  return type;
}

std::shared_ptr<Graph> GraphInProgress::finish_body() {
  graph.remove_dead();
  return std::make_shared<Graph>(std::move(graph));
}

}  // namespace ingot::onnx
