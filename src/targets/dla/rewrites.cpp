#include "targets/dla/rewrites.h"

#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/ops/reduce.h"
#include "graph/ops/views.h"
#include "graph/ops/window.h"
#include "graph/origins.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "targets/dla/chip.h"

namespace ingot::dla {
namespace {

using passes::applies;

constexpr std::int64_t kPoolSize = std::min(kOrin.pool_size.most, kXavier.pool_size.most);

Window unpadded_window(const Dims& size, const Dims& stride) { return {size, stride, {1, 1}, {0, 0}, {0, 0}}; }

/// The largest factor of `n` that fits a pool's window. It is 1 if there is none.
std::int64_t pooled_factor(std::int64_t n) {
  std::int64_t factor = std::min(n, kPoolSize);
  while (n % factor != 0) --factor;
  return factor;
}

/// Pools tiles of `size`, which do not overlap, in several steps. A tile that is the whole axis may have any size: it
/// is padded until it divides, and an average is scaled up for the zeros that it took in.
Value* pool_in_steps(Value* x, Pool::Kind kind, Dims size, GraphBuilder& build) {
  double dilution = 1;
  while (size != Dims{1, 1}) {
    Window window = unpadded_window({1, 1}, {1, 1});
    for (int axis = 0; axis < 2; ++axis) {
      std::int64_t factor = pooled_factor(size[axis]);
      if (factor == 1 && size[axis] > 1) {
        if (x->shape()[axis + 2] != size[axis]) return nullptr;
        factor = kPoolSize;
        const std::int64_t padded = round_up(size[axis], factor).constant();
        window.pad_after[axis] = padded - size[axis];
        dilution *= static_cast<double>(padded) / static_cast<double>(size[axis]);
        size[axis] = padded;
      }
      window.size[axis] = window.stride[axis] = factor;
      size[axis] /= factor;
    }
    x = build.add(Pool{kind, window, false, kind == Pool::Kind::kAverage}, {x});
  }
  return kind == Pool::Kind::kMax || dilution == 1 ? x : build.apply(Fn::kMul, {x, build.scalar(dilution, x->dtype())});
}

// A mean or maximum over height and width => pools.
Value* reduce_by_pooling(const Node& node, GraphBuilder& build) {
  const auto* reduce = node.as<Reduce>();
  if (reduce == nullptr || node.input(0)->rank() != 4 || reduce->axes.empty() || reduce->axes.front() < 2)
    return nullptr;
  if (reduce->kind != Reduce::Kind::kMean && reduce->kind != Reduce::Kind::kMax) return nullptr;
  Dims size{1, 1};
  for (const int axis : reduce->axes) size[axis - 2] = node.input(0)->shape()[axis].constant();
  return pool_in_steps(node.input(0), reduce->kind == Reduce::Kind::kMax ? Pool::Kind::kMax : Pool::Kind::kAverage,
                       size, build);
}

// A large pool => small ones: tiles of tiles, or for a sliding maximum, maxima of maxima.
Value* split_large_pool(const Node& node, GraphBuilder& build) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr || pool->window.rank() != 2 || pool->ceil_mode) return nullptr;
  const Dims& size = pool->window.size;
  if (pool->window == unpadded_window(size, size)) return pool_in_steps(node.input(0), pool->kind, size, build);
  const auto sliding = [](const Dims& reach) {
    return Window{{2 * reach[0] + 1, 2 * reach[1] + 1}, {1, 1}, {1, 1}, to_shape(reach), to_shape(reach)};
  };
  Dims reach{size[0] / 2, size[1] / 2};
  if (pool->kind != Pool::Kind::kMax || pool->window != sliding(reach)) return nullptr;
  Value* x = node.input(0);
  while (reach != Dims{0, 0}) {
    const Dims step{std::min(reach[0], (kPoolSize - 1) / 2), std::min(reach[1], (kPoolSize - 1) / 2)};
    x = build.add(Pool{Pool::Kind::kMax, sliding(step)}, {x});
    reach = {reach[0] - step[0], reach[1] - step[1]};
  }
  return x;
}

Value* convolve_rows(const Node& node, Value* image, GraphBuilder& build) {
  Value* weights = node.as<MatMul>()->transpose_b ? node.input(1) : build.transpose(node.input(1), {1, 0});
  Shape shape = image->shape();
  shape[0] = weights->shape()[0];
  const Window window = unpadded_window({shape[2].constant(), shape[3].constant()}, {1, 1});
  // Folded here, so that the convolution is seen to have constant weights.
  const auto folded = [&](Value* value) {
    return value->producer() != nullptr ? passes::fold_constants(*value->producer(), build).at(0) : value;
  };
  return build.reshape(build.add(Conv{window}, {image, folded(build.reshape(folded(weights), shape))}),
                       node.output()->shape());
}

bool is_fully_connected(const Node& node) {
  return node.as<MatMul>() != nullptr && node.output()->rank() == 2 && node.input(1)->constant() != nullptr;
}

// flatten(image) w => a convolution whose window is the whole image.
Value* convolve_flattened_image(const Node& node, GraphBuilder& build) {
  if (!is_fully_connected(node) || node.input(0)->produced_by<Reshape>() == nullptr) return nullptr;
  Value* image = node.input(0)->producer()->input(0);
  return image->rank() == 4 && image->shape()[0] == node.input(0)->shape()[0] ? convolve_rows(node, image, build)
                                                                              : nullptr;
}

// x w => a 1x1 convolution.
Value* convolve_one_pixel(const Node& node, GraphBuilder& build) {
  if (!is_fully_connected(node)) return nullptr;
  const Shape& rows = node.input(0)->shape();
  return convolve_rows(node, build.reshape(node.input(0), {rows[0], rows[1], 1, 1}), build);
}

// f(flatten(pixel)) => flatten(f(pixel)), so that what follows a classifier keeps its four axes.
Value* flatten_last(const Node& node, GraphBuilder& build) {
  if ((node.as<Pointwise>() == nullptr && node.as<Softmax>() == nullptr) || node.output()->rank() != 2) return nullptr;
  Values inputs = node.inputs();
  bool has_pixel = false;
  for (Value*& input : inputs) {
    Shape shape = passes::with_rank(input->shape(), 2);
    shape.insert(shape.end(), 2, Extent(1));
    if (input->constant() != nullptr) {
      input = build.constant(input->constant()->reshaped(evaluate(shape)));
    } else if (input->produced_by<Reshape>() != nullptr && input->producer()->input(0)->shape() == shape) {
      input = input->producer()->input(0);
      has_pixel = true;
    } else {
      return nullptr;
    }
  }
  return has_pixel ? build.reshape(build.add(node.op(), inputs), node.output()->shape()) : nullptr;
}

// A transposed convolution's pads only crop its result.
Value* crop_by_slicing(const Node& node, GraphBuilder& build) {
  const auto* padded = node.as<ConvTranspose>();
  if (padded == nullptr || padded->window.rank() != 2) return nullptr;
  const Window& window = padded->window;
  for (int axis = 0; axis < 2; ++axis) {
    if (min(window.pad_before[axis], window.pad_after[axis]).typical() < 0) return nullptr;
  }
  ConvTranspose whole = *padded;
  whole.window.pad_before = whole.window.pad_after = {0, 0};
  Value* x = build.add(whole, node.inputs());
  for (int axis = 2; axis < 4; ++axis)
    x = build.slice(x, axis, window.pad_before[axis - 2], node.output()->shape()[axis]);
  return x;
}

// silu(x) => x * sigmoid(x), and -x => x * -1.
Value* spell_out_function(const Node& node, GraphBuilder& build) {
  if (!applies(node, Fn::kSilu) && !applies(node, Fn::kNeg)) return nullptr;
  Value* x = node.input(0);
  return build.apply(Fn::kMul,
                     {x, applies(node, Fn::kNeg) ? build.scalar(-1, x->dtype()) : build.apply(Fn::kSigmoid, {x})});
}

bool has_fixed_nonempty_shapes(const Node& node) {
  return std::ranges::all_of(node.inputs(),
                             [](const Value* x) { return is_static(x->shape()) && element_count(x->shape()) != 0; });
}

}  // namespace

void rewrite_for_dla(Graph& graph, const std::function<bool(const Node&)>& wanted,
                     const std::function<bool(const Node&)>& accepted) {
  const passes::Rules rules{{"reduce_by_pooling", reduce_by_pooling},
                            {"split_large_pool", split_large_pool},
                            {"convolve_flattened_image", convolve_flattened_image},
                            {"convolve_one_pixel", convolve_one_pixel},
                            {"flatten_last", flatten_last},
                            {"crop_by_slicing", crop_by_slicing},
                            {"spell_out_function", spell_out_function}};
  const SimplifyOptions options;
  passes::Rewriter rewriter(graph, options);
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    const auto position = next++;
    const Node& node = *position;
    if (node.outputs().size() != 1 || !has_fixed_nonempty_shapes(node) || !wanted(node) || accepted(node)) continue;
    for (const passes::Rule& rule : rules) {
      const int first_id = graph.node_id_limit();
      const auto propose = [&](GraphBuilder& build) -> Values {
        Value* result = rule.propose(node, build);
        for (auto added = position; added != graph.nodes().begin() && (--added)->id() >= first_id;) {
          if (!passes::is_rearrangement(*added) && !accepted(*added)) return {};
        }
        return {result};
      };
      if (rewriter.attempt(rule.name, position, node.outputs(), propose)) break;
    }
  }
  rewriter.sweep(passes::view_rules());
  for (Node& node : graph.nodes()) drop_repeated_origins(node.origins);
}

}  // namespace ingot::dla
