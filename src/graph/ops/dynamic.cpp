#include "graph/ops/dynamic.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/loops.h"

namespace ingot {
namespace {

/// The rank of each row among the distinct rows. NaN sorts last.
template <class T>
Dims rank_distinct_rows(std::span<const T> elements, std::int64_t rows, std::int64_t width) {
  const auto before = [&](std::int64_t a, std::int64_t b) {
    return std::ranges::lexicographical_compare(elements.subspan(a * width, width), elements.subspan(b * width, width),
                                                [](T x, T y) { return x < y || (std::isnan(y) && !std::isnan(x)); });
  };
  Dims order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::function<bool(std::int64_t, std::int64_t)>(before));
  Dims ranks(rows);
  for (std::int64_t i = 1; i < rows; ++i)
    ranks[order[i]] = ranks[order[i - 1]] + (before(order[i - 1], order[i]) ? 1 : 0);
  return ranks;
}

}  // namespace

TensorTypes ReadExtents::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_rank(0, 1);
  const Extent& count = inference.shape(0)[0];
  inference.require(inference.dtype(0) == DType::kInt64 && count.is_constant(), "an int64 vector of a fixed length");
  const std::int64_t limit = std::max<std::int64_t>(most, 0);
  const Extent range = Extent::of({"range", 0, std::clamp<std::int64_t>(typical, 0, limit), limit});
  TensorTypes carriers;
  for (std::int64_t i = 0; i < count.constant(); ++i) {
    carriers.push_back({DType::kUint8, {0, inference.fresh_symbol("extent", range)}});
  }
  return carriers;
}

void ReadExtents::evaluate(Evaluation& evaluation) const {
  for (int i = 0; i < evaluation.output_count(); ++i) {
    const std::int64_t extent = evaluation.input().integer_at(i);
    if (extent < 0 || extent > most) {
      throw error(ErrorCode::kInvalidArgument, "the data gives {} as an extent, which must be from 0 to {}", extent,
                  most);
    }
    evaluation.output(i, {0, extent});
  }
}

TensorTypes NonZero::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require(inference.dtype(0) == DType::kBool, "a bool operand");
  const Extent found = count ? *count : inference.fresh_symbol("nonzero", element_count(inference.shape(0)));
  inference.require_at_most(0, found, "a count that is not negative");
  return {{DType::kInt64, {inference.rank(0), found}}};
}

void NonZero::evaluate(Evaluation& evaluation) const {
  const Tensor& mask = evaluation.input();
  const std::span<const std::uint8_t> flags = mask.as<std::uint8_t>();
  const std::int64_t wanted = count ? evaluation.resolve(*count) : mask.size() - std::ranges::count(flags, 0);
  const std::span<std::int64_t> positions = evaluation.output(0, {mask.rank(), wanted}).as<std::int64_t>();
  std::ranges::fill(positions, 0);
  Dims index(mask.rank());
  std::int64_t found = 0;
  for (const std::uint8_t flag : flags) {
    if (found == wanted) break;
    if (flag != 0) {
      for (int axis = 0; axis < mask.rank(); ++axis) positions[axis * wanted + found] = index[axis];
      ++found;
    }
    next_index(index, mask.dims());
  }
}

TensorTypes Unique::infer(Inference& inference) const {
  inference.require_count(1);
  inference.require_rank(0, 2);
  const Extent& rows = inference.shape(0)[0];
  const TensorType per_group{DType::kInt64, {inference.fresh_symbol("unique", rows)}};
  return {per_group, {DType::kInt64, {rows}}, per_group};
}

void Unique::evaluate(Evaluation& evaluation) const {
  const Tensor& matrix = evaluation.input();
  const std::int64_t rows = matrix.dims()[0];
  Dims ranks;
  with_wide_type(matrix.dtype(), [&]<class T>(T) {
    const Tensor wide = matrix.converted(kDTypeOf<T>);
    ranks = rank_distinct_rows(wide.as<T>(), rows, matrix.dims()[1]);
  });
  const std::int64_t count = rows == 0 ? 0 : std::ranges::max(ranks) + 1;
  const auto firsts = evaluation.output(0, {count}).as<std::int64_t>();
  const auto groups = evaluation.output(1).as<std::int64_t>();
  const auto sizes = evaluation.output(2).as<std::int64_t>();
  std::ranges::fill(sizes, 0);
  Dims group_of_rank(count, -1);
  std::int64_t seen = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::int64_t& group = group_of_rank[ranks[row]];
    if (group < 0) {
      group = sorted ? ranks[row] : seen++;
      firsts[group] = row;
    }
    groups[row] = group;
    ++sizes[group];
  }
}

bool finds_extents(const Op& op) {
  const auto* search = op.as<NonZero>();
  return (search != nullptr && !search->count) || op.as<ReadExtents>() != nullptr || op.as<Unique>() != nullptr;
}

}  // namespace ingot
