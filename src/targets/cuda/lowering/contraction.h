#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// Whether a convolution has a fast kernel that reads its input through a generated reader, and so can compute it.
bool is_stem(const Node& conv, const Gpu& gpu);

/// Whether a convolution is a plain product at every pixel.
bool is_pointwise(const Node& conv);
/// Whether each channel of a convolution in one or two dimensions has a filter of its own.
bool is_depthwise(const Node& conv);

Candidates list_conv(const Site& site);
/// For those that `unfold_transposed_convs` leaves.
Candidates list_transposed_conv(const Site& site);
Candidates list_matmul(const Site& site);
/// Kernels for a convolution and the max pooling that follows it. Nothing for any other chain.
Candidates list_pooled_conv(std::span<const Site> chain);

void list_depthwise(const Site& site, Candidates& candidates);
/// `pool`, if not null, is a max pooling for the same kernel to do.
void list_stem(const Site& site, const Site* pool, Candidates& candidates);

/// A multiply-add counts as two. Zero for anything but Conv, ConvTranspose, MatMul and Attention.
Extent count_operations(const Node& node);

}  // namespace ingot::cuda
