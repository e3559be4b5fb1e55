#include "engine/symbols.h"

#include <algorithm>

namespace ingot {
namespace {

void add_node_symbols(const Node& node, SymbolNames& names);

void add_datum_symbols(const Datum& datum, SymbolNames& names) {
  if (const auto* extent = std::get_if<Extent>(&datum.value)) {
    add_symbols({*extent}, names);
  } else if (const auto* list = std::get_if<Datum::List>(&datum.value)) {
    for (const Datum& item : *list) add_datum_symbols(item, names);
  } else if (const auto* record = std::get_if<Datum::Record>(&datum.value)) {
    for (const Datum& item : record->values) add_datum_symbols(item, names);
  } else if (const auto* body = std::get_if<std::shared_ptr<Graph>>(&datum.value); body != nullptr && *body) {
    for (const Node& node : (*body)->nodes()) add_node_symbols(node, names);
  }
}

void add_node_symbols(const Node& node, SymbolNames& names) {
  for (const Value* input : node.inputs()) add_symbols(input->shape(), names);
  for (const Value* output : node.outputs()) add_symbols(output->shape(), names);
  add_datum_symbols(node.op().attributes(), names);
}

}  // namespace

void add_symbols(const Shape& shape, SymbolNames& names) {
  for (const Extent& extent : shape) {
    for (const Symbol& symbol : extent.symbols()) names.insert(symbol.name);
  }
}

SymbolNames symbols_of(const Node& node) {
  SymbolNames names;
  add_node_symbols(node, names);
  return names;
}

SymbolNames input_symbols(const Graph& graph) {
  SymbolNames names;
  for (const Value* input : graph.inputs()) add_symbols(input->shape(), names);
  return names;
}

bool uses_only(const Shape& shape, const SymbolNames& names) {
  SymbolNames used;
  add_symbols(shape, used);
  return std::ranges::all_of(used, [&](const std::string& name) { return names.contains(name); });
}

bool is_bound(const Extent& extent, const Bindings& bindings) {
  return std::ranges::all_of(extent.symbols(), [&](const Symbol& symbol) { return bindings.contains(symbol.name); });
}

bool is_bound(const Shape& shape, const Bindings& bindings) {
  return std::ranges::all_of(shape, [&](const Extent& extent) { return is_bound(extent, bindings); });
}

}  // namespace ingot
