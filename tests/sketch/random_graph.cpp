#include "sketch/random_graph.h"

#include <algorithm>
#include <numeric>

#include "sketch/blocks.h"

namespace ingot::test {
namespace {

constexpr std::int64_t kMaxElements = 6000;

/// Each step gives a new value from `x`, or null if it does not suit `x`.
class RandomGraph {
 public:
  explicit RandomGraph(Sketch& s) : s_(s), random_(s.random()) {}

  void grow(int steps) {
    const Extent open = s_.open("n", {pick({1, 2, 3}), 1, 4});
    const Extent length = random_.one_in(2) ? s_.open("length", {pick({4, 6, 7}), 9, 4}) : pick({4, 5, 8});
    const std::int64_t channels = pick({3, 4, 8, 16});
    pool_.push_back(
        s_.input(random_.one_in(3) ? Shape{open, length, channels} : Shape{open, channels, length, pick({1, 4, 5})}));
    using Step = Value* (RandomGraph::*)(Value*);
    using G = RandomGraph;
    const std::vector<Step> kinds{
        &G::unary,  &G::unary,     &G::with_constant, &G::with_constant, &G::binary,    &G::binary, &G::binary,
        &G::select, &G::transpose, &G::transpose,     &G::reshape,       &G::reshape,   &G::slice,  &G::expand,
        &G::concat, &G::pad,       &G::gather,        &G::reduce,        &G::normalize, &G::conv,   &G::conv,
        &G::conv,   &G::pool,      &G::linear,        &G::linear,        &G::attend};
    while (static_cast<int>(pool_.size()) <= steps) {
      Value* x = random_.one_in(4) ? any() : pool_.back();
      Value* y = (this->*kinds[random_.below(kinds.size())])(x);
      if (y != nullptr && element_count(y->shape()).bounds().max <= kMaxElements) pool_.push_back(y);
    }
    for (Value* value : pool_) {
      if (value == pool_.back() || (value->uses().empty() && random_.one_in(2)) || random_.one_in(10)) s_.output(value);
    }
    s_.graph().remove_dead();
  }

 private:
  template <class T = std::int64_t>
  T pick(const std::vector<T>& choices) {
    return choices[random_.below(choices.size())];
  }
  Value* any() { return pool_[random_.below(pool_.size())]; }
  int any_axis(const Value* x) { return random_.below(x->rank()); }

  std::vector<int> some_axes(const Value* x) {
    std::vector<int> axes;
    const int sure = any_axis(x);
    for (int axis = 0; axis < x->rank(); ++axis) {
      if (axis == sure || random_.one_in(4)) axes.push_back(axis);
    }
    return axes;
  }

  static bool broadcasts_to(const Value* y, const Value* x) {
    return y->rank() <= x->rank() && std::equal(y->shape().rbegin(), y->shape().rend(), x->shape().rbegin(),
                                                [](const Extent& a, const Extent& b) { return a == 1 || a == b; });
  }

  /// A value that broadcasts to `x`: an earlier one if one turns up.
  Value* partner(Value* x) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      Value* y = any();
      if (y != x && broadcasts_to(y, x)) return y;
      if (y != x && element_count(y->shape()) == element_count(x->shape())) return s_.reshape(y, x->shape());
    }
    Shape shape = x->shape();
    for (Extent& extent : shape) {
      if (random_.one_in(3) || (!extent.is_constant() && extent.as_symbol() == nullptr)) extent = 1;
    }
    return s_.input(shape, DType::kFloat32, -1, 1);
  }

  Value* unary(Value* x) {
    switch (random_.below(8)) {
      case 0:
        return spelled_out_gelu(s_, x);
      case 1:
        return s_.mul(x, s_.fn(Fn::kSigmoid, {x}));
      case 2:
        return s_.fn(Fn::kMax, {x, -0.5});
      default:
        return s_.fn(pick<Fn>({Fn::kRelu, Fn::kNeg, Fn::kAbs, Fn::kTanh, Fn::kSigmoid, Fn::kSin}), {x});
    }
  }

  Value* with_constant(Value* x) {
    const Fn fn = pick<Fn>({Fn::kAdd, Fn::kSub, Fn::kMul, Fn::kMul, Fn::kDiv});
    const int axis = random_.one_in(2) ? std::min(1, x->rank() - 1) : any_axis(x);
    if (!x->shape()[axis].is_constant() || random_.one_in(3)) return s_.fn(fn, {x, pick<double>({1, 0.75, -1.25, 2})});
    Value* constant = s_.per_channel(x, axis, 0.7, 1.3);
    return fn != Fn::kDiv && random_.one_in(3) ? s_.fn(fn, {constant, x}) : s_.fn(fn, {x, constant});
  }

  Value* binary(Value* x) {
    const Fn fn = pick<Fn>({Fn::kAdd, Fn::kAdd, Fn::kSub, Fn::kMul, Fn::kMax, Fn::kMin});
    Value* y = fn == Fn::kMul ? s_.fn(Fn::kSigmoid, {partner(x)}) : partner(x);
    // A value less its own copy or mean could leave nothing but rounding errors.
    if (fn == Fn::kAdd || fn == Fn::kSub) y = s_.mul(y, 0.625);
    return random_.one_in(2) ? s_.fn(fn, {x, y}) : s_.fn(fn, {y, x});
  }

  Value* select(Value* x) { return s_.fn(Fn::kSelect, {s_.fn(Fn::kLess, {x, 0.0}), s_.mul(x, 0.1), x}); }

  Value* transpose(Value* x) {
    std::vector<int> order(x->rank());
    std::iota(order.begin(), order.end(), 0);
    for (int swaps = 1 + random_.below(2); swaps > 0; --swaps) {
      const int first = any_axis(x);
      std::swap(order[first], order[any_axis(x)]);
    }
    return s_.transpose(x, order);
  }

  Value* reshape(Value* x) {
    Shape shape = x->shape();
    const int axis = any_axis(x);
    const std::int64_t factor = pick({1, 2, 2, 3, 4});
    if (const auto rest = exact_div(shape[axis], factor); rest && x->rank() < 5 && random_.one_in(2)) {
      shape[axis] = *rest;
      shape.insert(shape.begin() + axis + random_.below(2), factor);
    } else if (axis > 0 && x->rank() > 2) {
      shape[axis - 1] *= shape[axis];
      shape.erase(shape.begin() + axis);
    } else {
      return nullptr;
    }
    return s_.reshape(x, shape);
  }

  Value* slice(Value* x) {
    const int axis = any_axis(x);
    const Extent length = x->shape()[axis];
    if (length.bounds().min < 4) return nullptr;
    switch (random_.below(4)) {
      case 0:
        return s_.slice(x, axis, 1, length - 1);
      case 1:
        return s_.slice(x, axis, length - 1, length, -1);
      case 2:
        return s_.slice(x, axis, random_.below(2), floor_div(length, 2), 2);
      default:
        return s_.slice(x, axis, floor_div(length, 2), floor_div(length, 2));
    }
  }

  Value* expand(Value* x) {
    Shape shape = x->shape();
    const auto unit = std::find(shape.begin(), shape.end(), Extent(1));
    if (unit == shape.end()) return nullptr;
    *unit = pick({2, 5});
    return s_.expand(x, shape);
  }

  Value* concat(Value* x) {
    const int axis = random_.one_in(2) ? 1 : any_axis(x);
    Values parts{x};
    for (int attempt = 0; attempt < 6 && parts.size() < 3; ++attempt) {
      Value* y = any();
      Shape shape = y->shape();
      if (y->rank() != x->rank()) continue;
      shape[axis] = x->shape()[axis];
      if (shape == x->shape()) parts.insert(parts.begin() + random_.below(2), y);
    }
    return s_.concat(axis, parts);
  }

  Value* pad(Value* x) {
    Shape before(x->rank(), 0);
    Shape after = before;
    before.back() = random_.below(3);
    after[random_.one_in(4) ? any_axis(x) : x->rank() - 1] = 1;
    return s_.pad(x, before, after, pick<double>({0, 0, 0.5}));
  }

  Value* gather(Value* x) {
    const int axis = any_axis(x);
    const auto length = static_cast<double>(x->shape()[axis].bounds().min);
    if (length < 2) return nullptr;
    const Dims dims = x->rank() > 2 && random_.one_in(2) ? Dims{} : Dims{pick({2, 4})};
    return s_.op(Gather{axis}, {x, s_.constant(dims, -length, length - 1, DType::kInt64)});
  }

  Value* reduce(Value* x) {
    using Kind = Reduce::Kind;
    const Kind kind = pick<Kind>({Kind::kMean, Kind::kMax, Kind::kMin});
    Value* reduced = s_.reduce(kind, x, some_axes(x));
    // The offset keeps the mean of a centred value from being nothing but rounding errors.
    return random_.one_in(2) ? s_.add(reduced, 0.5) : s_.add(x, s_.mul(reduced, 0.5));
  }

  Value* normalize(Value* x) {
    // A large epsilon, since a row of nearly equal elements would magnify their errors.
    if (random_.one_in(2)) return s_.add(s_.op(Normalize{some_axes(x), 0.25F, random_.one_in(2)}, {x}), 0.25);
    return s_.softmax(x, any_axis(x));
  }

  Window window_for(const Value* x) {
    const std::int64_t size = pick({1, 1, 3});
    return square(size, pick({1, 1, 2}), -1, x->rank() - 2);
  }

  Value* conv(Value* x) {
    if (x->rank() < 3 || x->rank() > 4 || !x->shape()[1].is_constant() || x->shape()[1].constant() > 64) return nullptr;
    const std::int64_t channels = x->shape()[1].constant();
    const Window window = window_for(x);
    if (random_.one_in(4)) return s_.conv(x, channels, window, channels);
    return s_.conv(x, pick({channels, channels, 5, 8, 16}), window);
  }

  Value* pool(Value* x) {
    if (x->rank() != 4) return nullptr;
    const Pool::Kind kind = random_.one_in(2) ? Pool::Kind::kMax : Pool::Kind::kAverage;
    return s_.pool(kind, x, square(3, pick({1, 2})));
  }

  Value* linear(Value* x) {
    const Extent depth = x->shape().back();
    if (!depth.is_constant() || depth.constant() > 128) return nullptr;
    const std::int64_t width = pick({depth.constant(), 8, 16, 7});
    return s_.linear(x, width, random_.one_in(3));
  }

  Value* attend(Value* x) {
    const Extent depth = x->shape().back();
    if (x->rank() > 4 || !depth.is_constant() || depth.constant() > 64) return nullptr;
    if (x->shape()[x->rank() - 2].bounds().max > 64) return nullptr;
    Value* q = s_.fn(Fn::kTanh, {s_.linear(x, 8)});
    Value* scores = s_.mul(s_.matmul(q, s_.linear(x, 8), true), 0.25);
    if (random_.one_in(2)) scores = s_.add(scores, partner(scores));
    Value* weights = s_.softmax(scores, x->rank() - 1);
    if (random_.one_in(4)) pool_.push_back(weights);
    return s_.matmul(weights, s_.linear(x, 8));
  }

  Sketch& s_;
  Random& random_;
  Values pool_;
};

}  // namespace

void draw_random_graph(Sketch& s, int steps) { RandomGraph(s).grow(steps); }

}  // namespace ingot::test
