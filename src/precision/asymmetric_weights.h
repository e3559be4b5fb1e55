#pragma once

#include "graph/graph.h"

namespace ingot {

/// Where a product's weights are 8-bit steps around a zero point, w = s * (q - z), rewrites it for kernels that know
/// symmetric INT8 only: x . w = x . (s * q) - s * z * sum(x). The sum is a second product, with one filter of ones.
/// It does nothing to other weights, or to a grouped convolution, where the sums would cost as much as the product.
void split_off_weight_zero_points(Graph& graph, Node& product);

}  // namespace ingot
