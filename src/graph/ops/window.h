#pragma once

#include "graph/op.h"

namespace ingot {

/// How a window slides over the spatial axes of a tensor [batch, channel, spatial...]. One entry for each of them.
struct Window {
  Dims size;
  Dims stride;
  Dims dilation;
  Shape pad_before;  ///< Extents, because automatic padding can depend on the input's size.
  Shape pad_after;

  int rank() const { return static_cast<int>(size.size()); }
  bool operator==(const Window&) const = default;
  static constexpr auto fields() {
    return std::tuple{Field{"size", &Window::size}, Field{"stride", &Window::stride},
                      Field{"dilation", &Window::dilation}, Field{"pad_before", &Window::pad_before},
                      Field{"pad_after", &Window::pad_after}};
  }
};

/// Operands: x [batch, in, spatial...] and weights [out, in / groups, window...]. A bias is a separate addition.
struct Conv {
  static constexpr std::string_view kName = "conv";
  Window window;
  std::int64_t groups = 1;

  static constexpr auto fields() { return std::tuple{Field{"window", &Conv::window}, Field{"groups", &Conv::groups}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Operands: x [batch, in, spatial...] and weights [in, out / groups, window...]. The pads crop the full result, and
/// extend it with zeros where they are negative.
struct ConvTranspose {
  static constexpr std::string_view kName = "conv_transpose";
  Window window;
  std::int64_t groups = 1;

  static constexpr auto fields() {
    return std::tuple{Field{"window", &ConvTranspose::window}, Field{"groups", &ConvTranspose::groups}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

struct Pool {
  static constexpr std::string_view kName = "pool";
  enum class Kind { kMax, kAverage };
  Kind kind = Kind::kMax;
  Window window;
  bool ceil_mode = false;
  bool counts_padding = false;  ///< Whether an average divides by the padded part of its window too.

  static constexpr auto fields() {
    return std::tuple{Field{"kind", &Pool::kind}, Field{"window", &Pool::window}, Field{"ceil_mode", &Pool::ceil_mode},
                      Field{"counts_padding", &Pool::counts_padding}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
