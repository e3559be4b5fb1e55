#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "graph/ops/check_indices.h"
#include "passes/rules.h"

namespace ingot::passes {
namespace {

// Exporters repeat small constants, so these count by their contents. Reading the large ones would page them all in.
constexpr std::size_t kMaxComparedBytes = 256;

bool counts_by_contents(const Value* value) {
  return value->constant() != nullptr && value->constant()->bytes() <= kMaxComparedBytes;
}

std::string_view contents_of(const Value* value) {
  return {static_cast<const char*>(value->constant()->data()), value->constant()->bytes()};
}

bool is_same_operand(const Value* a, const Value* b) {
  return a == b ||
         (counts_by_contents(a) && counts_by_contents(b) && a->type() == b->type() && contents_of(a) == contents_of(b));
}

// Checks that differ only in the words of their message are one, or they would keep the gathers after them apart.
Datum deciding_attributes(const Node* node) {
  const auto* check = node->as<CheckIndices>();
  return check != nullptr ? to_datum(CheckIndices{check->extents, {}, check->from_end}) : node->op().attributes();
}

struct ComputationHash {
  std::size_t operator()(const Node* node) const {
    const std::hash<std::string_view> hash_text;
    std::size_t sum = hash_text(node->op().name()) ^ hash(deciding_attributes(node));
    for (const Value* input : node->inputs()) {
      sum = sum * 1000003 + (counts_by_contents(input) ? hash_text(contents_of(input)) : input->id());
    }
    return sum;
  }
};

struct SameComputation {
  bool operator()(const Node* a, const Node* b) const {
    return a->op().name() == b->op().name() &&
           std::equal(a->inputs().begin(), a->inputs().end(), b->inputs().begin(), b->inputs().end(),
                      is_same_operand) &&
           deciding_attributes(a) == deciding_attributes(b);
  }
};

}  // namespace

void merge_duplicates(Rewriter& rewriter) {
  // A duplicate shares its operands with the original, so erasing it never takes a node in this set with it.
  std::unordered_set<const Node*, ComputationHash, SameComputation> originals;
  std::list<Node>& nodes = rewriter.graph().nodes();
  for (auto next = nodes.begin(); next != nodes.end();) {
    const auto position = next++;
    const auto found = originals.insert(&*position);
    if (found.second || position->outputs().empty()) continue;
    rewriter.attempt("merge_duplicates", position, position->outputs(),
                     [&](GraphBuilder& /*build*/) { return (*found.first)->outputs(); });
  }
}

}  // namespace ingot::passes
