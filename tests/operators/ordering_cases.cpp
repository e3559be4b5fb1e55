#include <limits>

#include "graph/ops/boxes.h"
#include "graph/ops/dynamic.h"
#include "graph/ops/ordering.h"
#include "graph/ops/recurrence.h"
#include "operators/cases.h"

namespace ingot::test {
namespace {

Value* with_positions(Sketch& s, const TopK& top, Value* x) {
  const Node* node = s.node(top, {x});
  s.output(node->output(0));
  return node->output(1);
}

/// `high` bounds the elements, so a low one makes ties among integers.
Case top_k_case(const char* name, const char* sampled, const TopK& top, std::int64_t rows, const Dims& lengths,
                DType dtype = DType::kFloat32, double high = 100) {
  return {
      name, sampled, [=](Sketch& s) {
        return with_positions(s, top, s.input({rows, s.open("n", lengths)}, dtype, is_signed(dtype) ? -high : 0, high));
      }};
}

Value* ties_and_specials(Sketch& s) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Value* table = s.listed({7}, {0.0, -0.0, 1, -1, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()});
  return s.op(Gather{0}, {table, s.input({40, 6}, DType::kInt32, 0, 6)});
}

Case cumulative_case(const char* name, const char* sampled, const Cumulative& op, const Dims& dims, DType dtype,
                     double low, double high) {
  return {name, sampled, [=](Sketch& s) {
            Shape shape = to_shape(dims);
            shape[op.axis] = s.open("n", {dims[op.axis], 1, dims[op.axis] + 33});
            return s.op(op, {s.input(shape, dtype, low, high)});
          }};
}

/// Many indices repeat, and some are out of range.
Case scatter_case(const char* name, const char* sampled, Scatter::Combine combine, std::int64_t width,
                  DType dtype = DType::kFloat32, bool constant_indices = false) {
  return {name, sampled, [=](Sketch& s) {
            const Extent count = constant_indices ? 30 : s.open("count", {30, 0, 300});
            Value* data = s.input({constant_indices ? 20 : s.open("rows", {20, 3, 500}), width}, dtype);
            Value* indices =
                constant_indices ? s.constant({30}, -2, 22, DType::kInt64) : s.input({count}, DType::kInt64, -2, 22);
            return s.op(Scatter{combine}, {data, indices, s.input({count, width}, dtype)});
          }};
}

/// Whole coordinates make the overlaps the same on every target, and whole scores make ties.
Case suppression_case(const char* name, const char* sampled, const Dims& boxes, std::int64_t kept, double spread,
                      double score_floor) {
  return {name, sampled, [=](Sketch& s) {
            const Extent count = s.open("boxes", boxes);
            const auto whole = [&](const Shape& shape, double low, double high) {
              return s.cast(s.input(shape, DType::kInt32, low, high), DType::kFloat32);
            };
            Value* corners = whole({2, count, 2}, 0, spread);
            Value* ends = s.add(corners, whole({2, count, 2}, 0, 20));
            return s.op(SuppressBoxes{kept}, {s.concat(2, {corners, ends}), whole({2, 2, count}, -50, 50),
                                              s.listed({}, {0.3}), s.listed({}, {score_floor})});
          }};
}

Case region_case(const char* name, const char* sampled, const RegionPool& pool) {
  return {name, sampled, [=](Sketch& s) {
            const Extent count = s.open("regions", {14, 0, 3});
            Value* corners = s.input({count, 2}, DType::kFloat32, -4, 9);
            Value* regions = s.concat(1, {corners, s.add(corners, s.input({count, 2}, DType::kFloat32, -1, 12))});
            return s.op(pool, {s.input({2, 8, 9, 11}), regions, s.input({count}, DType::kInt64, -1, 2)});
          }};
}

/// `share` of the elements are true, and it lists as many as `wanted` of them.
Case non_zero_case(const char* name, const char* sampled, const Dims& lengths, double share, std::int64_t wanted) {
  return {name, sampled, [=](Sketch& s) {
            Value* x = s.transpose(s.input({3, s.open("n", lengths), 2}, DType::kInt32, 0, 999), {2, 0, 1});
            return s.op(NonZero{wanted}, {s.fn(Fn::kLess, {x, share * 1000})});
          }};
}

Case recurrence_case(const char* name, const char* sampled, const Recurrence& op, std::int64_t hidden) {
  return {name, sampled, [=](Sketch& s) {
            const Extent steps = s.open("steps", {5, 1, 8});
            const Extent batch = s.open("batch", {2, 3, 1});
            const std::int64_t width = hidden * op.gates();
            return s.op(op, {s.input({steps, batch, width}), s.weights({width, hidden}, hidden), s.constant({width}),
                             s.input({op.states(), batch, hidden}), s.input({steps, batch}, DType::kBool, 0, 1)});
          }};
}

}  // namespace

Cases ordering_cases() {
  using enum DType;
  using Combine = Scatter::Combine;
  constexpr auto kProduct = Cumulative::Kind::kProduct;
  return {
      top_k_case("top_k_of_short_rows", "", {2}, 70, {8, 2, 33}),
      top_k_case("top_k_of_classes", "fp32_dynamic", {5}, 3, {1000, 5, 300}),
      top_k_case("top_k_among_ties", "", {40, false}, 2, {700, 41}, kInt32, 2),
      top_k_case("top_k_of_a_long_row", "fp32_dynamic", {100}, 1, {20000, 130}, kInt16, 3000),
      top_k_case("top_k_sorting_thousands", "", {2500}, 2, {3000, 2500}),
      top_k_case("top_k_of_doubles", "", {7, false}, 2, {300, 9}, kFloat64),
      top_k_case("top_k_of_wide_integers", "", {7}, 2, {300, 9}, kInt64, 1e15),
      top_k_case("top_k_of_bytes", "", {7}, 2, {300, 9}, kUint8, 255),
      {"top_k_with_open_k", "",
       [](Sketch& s) {
         const Extent length = s.open("n", {600, 1, 35});
         return with_positions(s, {floor_div(length, 2)}, s.transpose(s.input({2, length, 3}), {0, 2, 1}));
       }},
      {"ranks_of_ties_and_specials", "",
       [](Sketch& s) {
         Value* x = ties_and_specials(s);
         for (const bool largest : {true, false}) {
           s.output(with_positions(s, {4, largest}, x));
           s.output(s.op(ArgReduce{largest, 1, largest}, {x}));
         }
         return s.op(ArgReduce{true, 0}, {x});
       }},
      {"arg_max_of_a_vocabulary", "",
       [](Sketch& s) {
         return s.cast(s.op(ArgReduce{true, 1}, {s.input({2, s.open("n", {9000, 3})})}), kInt32);
       }},

      cumulative_case("cumulative_sum_of_a_mask", "fp32_dynamic", {{}, 1}, {3, 130}, kInt64, 0, 1),
      cumulative_case("cumulative_sum_long", "", {{}, 0}, {5000}, kFloat32, -1, 2),
      cumulative_case("cumulative_sum_outer", "", {{}, 1}, {2, 9, 150}, kFloat16, -1, 2),
      cumulative_case("cumulative_product", "", {kProduct, 1}, {5, 50}, kFloat32, 0.7, 1.4),
      cumulative_case("cumulative_product_that_wraps", "", {kProduct, 0}, {40, 3}, kInt32, 1, 9),

      scatter_case("scatter_rows", "fp32_dynamic", Combine::kReplace, 24),
      scatter_case("scatter_sums", "fp32", Combine::kAdd, 1),
      scatter_case("scatter_products", "", Combine::kMultiply, 3, kInt32),
      scatter_case("scatter_maxima", "", Combine::kMax, 8, kFloat16),
      scatter_case("scatter_minima_to_known_rows", "", Combine::kMin, 5, kFloat64, true),
      scatter_case("scatter_flags_to_known_rows", "", Combine::kReplace, 4, kBool, true),

      suppression_case("suppress_few_boxes", "", {20, 1, 70}, 25, 30, -100),
      suppression_case("suppress_a_crowd", "fp32_dynamic", {600, 130}, 400, 15, -45),
      suppression_case("suppress_until_enough", "", {3000, 10}, 100, 300, 0),

      non_zero_case("non_zero_with_room_left", "fp32_dynamic", {300, 1, 41}, 0.5, 1000),
      non_zero_case("non_zero_of_a_large_mask", "fp32_dynamic", {9000, 2}, 0.02, 900),

      recurrence_case("recurrence_tanh", "", {Recurrence::Cell::kTanh}, 3),
      recurrence_case("recurrence_gru", "fp32", {Recurrence::Cell::kGru}, 140),
      recurrence_case("recurrence_lstm", "fp32_dynamic", {Recurrence::Cell::kLstm}, 20),

      region_case("region_average", "fp32", {RegionPool::Kind::kAverage, 3, 2, 2, 1}),
      region_case("region_average_adaptive", "", {RegionPool::Kind::kAverage, 2, 3}),
      region_case("region_max_of_weighted", "", {RegionPool::Kind::kMaxOfWeighted, 2, 2, 3}),
      region_case("region_max_of_pixels", "", {RegionPool::Kind::kMaxOfPixels, 3, 4, 0, 1}),
  };
}

}  // namespace ingot::test
