#include "graph/ops/matmul.h"
#include "runtime/cpu/operation.h"
#include "runtime/cpu/packing.h"
#include "runtime/cpu/product.h"

namespace ingot::cpu {
namespace {

constexpr Index kQueriesAtOnce = 4 * kTileRows;

/// Packs one head's keys and values, then takes its queries a few at a time, so that their scores stay cached.
class FusedAttention final : public Operation {
 public:
  FusedAttention(const Step& step, const Setting& setting)
      : kernels_(setting.kernels),
        scale_(from_datum<Attention>(step.attributes).scale),
        queries_(setting.bind(step.inputs[0])),
        keys_(setting.bind(step.inputs[1])),
        values_(setting.bind(step.inputs[2])),
        out_(setting.bind(step.outputs[0])),
        key_layout_(kernels_, keys_.shape[2], keys_.strides[2], keys_.shape[3], keys_.strides[3]),
        value_layout_(kernels_, values_.shape[3], values_.strides[3], values_.shape[2], values_.strides[2]),
        heads_(out_.shape[0] * out_.shape[1]),
        scores_stride_(pad_to(keys_.shape[2], kMaxLanes) + kMaxLanes) {
    if (step.inputs.size() > 3) bias_ = setting.bind(step.inputs[3]);
    if (heads_ > 0 && heads_ % setting.threads != 0) {
      query_parts_ =
          std::min(divide_up(4 * Index{setting.threads}, heads_), divide_up(out_.shape[2], 2 * kQueriesAtOnce));
    }
    reserve(key_layout_.bytes());
    values_at_ = reserve(value_layout_.bytes());
    scores_at_ = reserve(kQueriesAtOnce * scores_stride_ * kFloatBytes);
    sums_at_ = reserve(kQueriesAtOnce * kernels_.panel_columns * kFloatBytes);
  }

  void run(Frame frame, const Team& team) const override {
    team.for_each(heads_ * query_parts_, [&](Index task, std::byte* scratch) {
      const Index head = task / query_parts_;
      for (Index panel = 0; panel < key_layout_.panels(); ++panel) {
        key_layout_.pack(row_of(keys_, frame, head, 0), 0, panel, scratch);
      }
      for (Index panel = 0; panel < value_layout_.panels(); ++panel) {
        value_layout_.pack(row_of(values_, frame, head, 0), 0, panel, scratch + values_at_);
      }
      const Range share = Range{0, out_.shape[2]}.part(task % query_parts_, query_parts_, kTileRows);
      for (Index first = share.begin; first < share.end; first += kQueriesAtOnce) {
        attend(frame, head, share.from(first, kQueriesAtOnce), scratch);
      }
    });
  }

 private:
  std::byte* row_of(const Strided& tensor, Frame frame, Index head, Index row) const {
    return tensor.in(frame) + offset_of(head, std::span(out_.shape).first(2), tensor.strides) + row * tensor.strides[2];
  }

  // A head's rows are short and far apart, which the processor's own prefetching does not follow.
  void fetch_rows(Frame frame, Index head, Index row) const {
    for (const Strided* tensor : {&queries_, &keys_, &values_}) {
      const std::byte* first = row_of(*tensor, frame, head, row);
      for (Index at = 0; at < tensor->shape[3] * kFloatBytes; at += 64) __builtin_prefetch(first + at, 0, 2);
    }
  }

  void multiply(const std::byte* const* table, Index rows, const WeightLayout& layout, const std::byte* packed,
                Index panel, const Sink& sink, float* partial) const {
    const Index columns = layout.columns_of(panel).size();
    for (Index row = 0; row < rows && layout.words() == 0; ++row) {
      std::fill_n(reinterpret_cast<float*>(sink.out + row * sink.out_stride), columns, 0);
    }
    if (layout.words() == 0) return;
    const Block block{table, 0, 0, 1, layout.words(), rows, columns, packed + layout.panel_offset(0, panel)};
    multiply_deep(kernels_, kernels_.multiply, block, sink, partial, false);
  }

  void attend(Frame frame, Index head, Range queries, std::byte* scratch) const {
    const Index rows = queries.size();
    const Index keys = key_layout_.columns();
    auto* scores = reinterpret_cast<float*>(scratch + scores_at_);
    auto* sums = reinterpret_cast<float*>(scratch + sums_at_);
    const std::byte* table[kQueriesAtOnce];
    float shares[kQueriesAtOnce];

    for (Index i = 0; i < rows; ++i) table[i] = row_of(queries_, frame, head, queries.begin + i);
    for (Index panel = 0; panel < key_layout_.panels(); ++panel) {
      const Sink sink = Sink::plain(scores + key_layout_.columns_of(panel).begin, scores_stride_);
      multiply(table, rows, key_layout_, scratch, panel, sink, sums);
    }
    for (Index i = 0; i < rows; ++i) {
      float* row = scores + i * scores_stride_;
      const std::byte* bias = bias_.buffer < 0 ? nullptr : row_of(bias_, frame, head, queries.begin + i);
      shares[i] = keys == 0 ? 0 : 1 / kernels_.exponentiate(row, keys, scale_, reinterpret_cast<const float*>(bias));
      table[i] = reinterpret_cast<const std::byte*>(row);
      if (head + 1 < heads_) fetch_rows(frame, head + 1, queries.begin + i);
    }
    for (Index panel = 0; panel < value_layout_.panels(); ++panel) {
      const Range columns = value_layout_.columns_of(panel);
      multiply(table, rows, value_layout_, scratch + values_at_, panel, Sink::plain(sums, kernels_.panel_columns),
               sums);
      for (Index i = 0; i < rows; ++i) {
        const Index row = i * kernels_.panel_columns;
        auto* out = reinterpret_cast<float*>(row_of(out_, frame, head, queries.begin + i));
        kernels_.blend(sums, &row, &shares[i], 1, columns.size(), out + columns.begin);
      }
    }
  }

  const Kernels& kernels_;
  float scale_;
  Strided queries_;
  Strided keys_;
  Strided values_;
  Strided bias_;
  Strided out_;
  WeightLayout key_layout_;
  WeightLayout value_layout_;
  Index heads_;
  Index scores_stride_;
  Index query_parts_ = 1;
  Index values_at_ = 0;
  Index scores_at_ = 0;
  Index sums_at_ = 0;
};

}  // namespace

std::unique_ptr<Operation> make_attention(const Step& step, const Setting& setting) {
  return std::make_unique<FusedAttention>(step, setting);
}

}  // namespace ingot::cpu
