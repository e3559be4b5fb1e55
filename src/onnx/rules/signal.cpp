#include <cmath>
#include <numbers>

#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"
#include "onnx/rules/rules.h"
#include "onnx/weights.h"

namespace ingot::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

struct Transform {
  Extent length;
  bool inverse = false;
  bool onesided = false;
};

/// A matrix product along the second last axis. The last holds a real part and perhaps an imaginary one.
Value* fourier(Emitter& e, Value* x, const Transform& transform) {
  const int last = x->rank() - 1;
  const bool complex = x->shape()[last] == 2;
  if (!complex && x->shape()[last] != 1) throw invalid("the last extent of {} must be fixed, at 1 or 2", x->shape());
  const Extent& length = transform.length;
  const Extent half = floor_div(length, 2) + 1;
  const bool gives_real = transform.inverse && transform.onesided;
  // Missing samples are zeros, which add nothing.
  const Extent reads = min(x->shape()[last - 1], gives_real ? half : length);
  const Extent writes = transform.onesided && !transform.inverse ? half : length;

  Value* source = e.positions(reads, 0, 2);
  Value* phase = e.cast(e.apply(Fn::kMod, {e.mul(source, e.positions(writes)), length}), DType::kFloat64);
  Value* angle = e.div(e.mul(phase, transform.inverse ? kTurn : -kTurn), length);
  Value* gain = e.div(e.scalar(1, DType::kFloat64), transform.inverse ? length : 1);
  // Each frequency stands for its mirror image too, unless it is its own.
  if (gives_real) gain = e.select(e.equal(e.apply(Fn::kMod, {e.mul(source, 2), length}), 0), gain, e.mul(gain, 2));
  Value* cosine = e.mul(e.apply(Fn::kCos, {angle}), gain);
  Value* sine = e.mul(e.apply(Fn::kSin, {angle}), gain);

  // [reads, parts read, writes, parts written]
  const auto row = [&](Value* to_real, Value* to_imaginary) {
    const Shape shape{reads, 1, writes, 1};
    return gives_real ? e.reshape(to_real, shape)
                      : e.concat({e.reshape(to_real, shape), e.reshape(to_imaginary, shape)}, 3);
  };
  Value* matrix = row(cosine, sine);
  if (complex) matrix = e.concat({matrix, row(e.apply(Fn::kNeg, {sine}), cosine)}, 1);
  const Shape outer = sub_shape(x->shape(), 0, last - 1);
  const Extent depth = reads * x->shape()[last];
  const Shape written = sub_shape(matrix->shape(), 2, 4);
  Value* signals = e.widened(e.reshape(e.slice(x, last - 1, 0, reads), {element_count(outer), depth}));
  Value* y = e.emit(MatMul{}, {signals, e.reshape(e.cast(matrix, signals->dtype()), {depth, element_count(written)})});
  return e.cast(e.reshape(y, joined(outer, written)), x->dtype());
}

Value* dft(NodeImport& n) {
  Value* x = n.input_of_rank_at_least(0, 2);
  const std::int64_t given = n.opset() < 20   ? n.integer("axis", 1)
                             : n.has_input(2) ? n.constant_integer(2, "axis")
                                              : -2;
  const int axis = normalized_axis(given, x->rank());
  if (axis == x->rank() - 1) throw invalid("its axis is the one that holds the real and imaginary parts");
  Transform transform{x->shape()[axis], n.flag("inverse"), n.flag("onesided")};
  if (transform.inverse && transform.onesided) transform.length = (transform.length - 1) * 2;
  if (n.has_input(1)) transform.length = n.extent(n.input(1));
  return n.move_axis(fourier(n, n.move_axis(x, axis, x->rank() - 2), transform), x->rank() - 2, axis);
}

Value* stft(NodeImport& n) {
  Value* signal = n.input_of_rank(0, 2, 3);
  if (signal->rank() == 2) signal = n.unsqueeze(signal, 2);
  const Extent& samples = signal->shape()[1];
  const Extent step = max(n.extent(n.input(1)), 1);
  const Extent length = n.has_input(3)   ? n.extent(n.input(3))
                        : n.has_input(2) ? n.input_of_rank(2, 1)->shape()[0]
                                         : samples;
  Value* starts = n.mul(n.positions(max(floor_div(samples - length, step) + 1, 0), 0, 2), step);
  Value* frames = n.emit(Gather{1}, {signal, n.add(starts, n.positions(length))});
  if (n.has_input(2)) frames = n.mul(frames, n.along(n.input(2), 0, 2));
  return fourier(n, frames, {length, false, n.flag("onesided", true)});
}

/// a - b cos(t) + c cos(2t)
Value* cosine_window(NodeImport& n, double a, double b, double c) {
  const Extent size = n.extent(n.input());
  Value* angle =
      n.div(n.mul(n.cast(n.positions(size), DType::kFloat64), kTurn), n.flag("periodic", true) ? size : size - 1);
  Value* window = n.sub(a, n.mul(n.apply(Fn::kCos, {angle}), b));
  window = n.add(window, n.mul(n.apply(Fn::kCos, {n.mul(angle, 2)}), c));
  return n.cast(window, element_type(n.integer("output_datatype", 1)));
}

Value* mel_weight_matrix(NodeImport& n) {
  const Extent bands = n.extent(n.input(0));
  const Extent length = n.extent(n.input(1));
  const auto real = [&](int input) { return n.scalar(n.input(input), DType::kFloat64); };
  // Proportional to the mel scale, whose factor cancels.
  const auto pitch = [&](int input) { return n.apply(Fn::kLog, {n.add(n.div(real(input), 700), 1)}); };
  Value* low = pitch(3);
  Value* step = n.div(n.sub(pitch(4), low), bands + 2);
  Value* pitches = n.add(n.mul(n.cast(n.positions(bands + 2), DType::kFloat64), step), low);
  Value* hertz = n.mul(n.sub(n.apply(Fn::kExp, {pitches}), 1), 700);
  Value* scaled = n.mul(hertz, length + 1);
  Value* edges = n.apply(Fn::kFloor, {n.div(scaled, real(2))});

  Value* bin = n.cast(n.positions(floor_div(length, 2) + 1, 0, 2), DType::kFloat64);
  Value* peak = n.slice(edges, 0, 1, bands);
  Value* before = n.slice(edges, 0, 0, bands);
  Value* foot = n.select(n.less(bin, peak), before, n.slice(edges, 0, 2, bands));
  Value* slope = n.sub(peak, foot);
  Value* height = n.apply(Fn::kMax, {n.div(n.sub(bin, foot), slope), 0});
  height = n.select(n.equal(slope, 0), 0, height);
  return n.cast(n.select(n.equal(bin, peak), 1, height), element_type(n.integer("output_datatype", 1)));
}

}  // namespace

Rules signal_rules() {
  return {
      {"BlackmanWindow", [](NodeImport& n) { return cosine_window(n, 0.42, 0.5, 0.08); }},
      {"DFT", dft},
      {"HammingWindow", [](NodeImport& n) { return cosine_window(n, 25.0 / 46, 21.0 / 46, 0); }},
      {"HannWindow", [](NodeImport& n) { return cosine_window(n, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", stft},
  };
}

}  // namespace ingot::onnx
