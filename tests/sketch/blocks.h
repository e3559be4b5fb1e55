#pragma once

#include "sketch/sketch.h"

// Parts of well-known networks, spelled as PyTorch's exporters spell them.

namespace ingot::test {

Value* scale_and_shift(Sketch& s, Value* x, int axis);
Value* relu6(Sketch& s, Value* x);
Value* spelled_out_gelu(Sketch& s, Value* x);
/// Over the last axis.
Value* spelled_out_layer_norm(Sketch& s, Value* x);

/// ResNet's, with a convolution on the shortcut if the shape changes.
Value* bottleneck(Sketch& s, Value* x, std::int64_t channels, std::int64_t stride);
/// MobileNetV2's.
Value* inverted_residual(Sketch& s, Value* x, std::int64_t channels, std::int64_t stride, std::int64_t expansion);
/// One number from 0 to 1 for each channel of each image.
Value* channel_gate(Sketch& s, Value* x);

/// BERT's, on [batch, tokens, width], with an additive mask.
Value* encoder_layer(Sketch& s, Value* x, Value* mask, std::int64_t heads);
/// torchvision's ViT's, whose attention works on [tokens, batch, width].
Value* vision_layer(Sketch& s, Value* x, std::int64_t heads);
/// QATM's: how well each row of `image` matches any column of `pattern`.
Value* two_way_softmax(Sketch& s, Value* image, Value* pattern);

}  // namespace ingot::test
