#include <algorithm>

#include "graph/ops/ordering.h"
#include "onnx/rules/rules.h"

namespace ingot::onnx {
namespace {

/// How often each row of grams [count, length] occurs in each row of tokens, as [batch, count].
Value* count_grams(Emitter& e, Value* tokens, Value* grams, std::int64_t most_skipped) {
  const std::int64_t length = grams->shape()[1].constant();
  const Extent& size = tokens->shape()[1];
  Value* total = e.filled(0, DType::kFloat32, {tokens->shape()[0], grams->shape()[0]});
  for (std::int64_t gap = 1; gap <= (length == 1 ? 1 : most_skipped + 1); ++gap) {
    const Extent starts = max(size - (length - 1) * gap, 0);
    if (starts == 0) break;
    Value* matches = e.scalar(1, DType::kBool);
    for (std::int64_t i = 0; i < length; ++i) {
      Value* column = e.unsqueeze(e.slice(tokens, 1, min(i * gap, size - starts), starts), 2);
      matches = e.apply(Fn::kAnd, {matches, e.equal(column, e.pick(grams, 1, i))});
    }
    total = e.add(total, e.squeeze(e.reduce(Reduce::Kind::kSum, e.cast(matches, DType::kFloat32), {1}), {1}));
  }
  return total;
}

Value* tf_idf_vectorizer(NodeImport& n) {
  Value* x = n.cast(n.input_of_rank(0, 1, 2), DType::kInt64);
  Value* tokens = x->rank() == 1 ? n.unsqueeze(x, 0) : x;
  const Extent& batch = tokens->shape()[0];
  const Dims places = n.integers("ngram_indexes");
  Value* pool = n.constant(tensor_of(DType::kInt64, n.integers("pool_int64s")));
  Dims starts = n.integers("ngram_counts");
  starts.push_back(pool->constant()->size());
  if (places.empty() || starts.size() < 2 || starts[0] < 0 || !std::ranges::is_sorted(starts)) {
    throw invalid("its ngram_indexes and ngram_counts do not describe its pool");
  }

  Values counts;
  for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
    const std::int64_t count = (starts[length] - starts[length - 1]) / length;
    Value* grams = n.reshape(n.slice(pool, 0, starts[length - 1], count * length), {count, length});
    const bool counted = length >= n.integer("min_gram_length") && length <= n.integer("max_gram_length");
    counts.push_back(counted ? count_grams(n, tokens, grams, std::min(n.integer("max_skip_count"), kMaxElements))
                             : n.filled(0, DType::kFloat32, {batch, count}));
  }
  Value* found = n.concat(counts, 1);
  const int mode = n.choice("mode", "", {"TF", "IDF", "TFIDF"});
  if (mode == 1) found = n.apply(Fn::kMin, {found, 1});
  if (mode != 0 && n.has("weights")) found = n.mul(found, n.constant(tensor_of(DType::kFloat32, n.reals("weights"))));

  const Extent width = Extent(std::ranges::max(places)) + 1;
  Value* y = n.emit(Scatter{Scatter::Combine::kAdd},
                    {n.filled(0, DType::kFloat32, {width, batch}), n.constant(tensor_of(DType::kInt64, places)),
                     n.transpose(found, {1, 0})});
  return x->rank() == 1 ? n.flatten(y) : n.transpose(y, {1, 0});
}

}  // namespace

Rules ngram_rules() { return {{"TfIdfVectorizer", tf_idf_vectorizer}}; }

}  // namespace ingot::onnx
