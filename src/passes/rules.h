#pragma once

#include "passes/rewriter.h"

namespace ingot::passes {

bool is_worth_folding(const Node& node);
/// The results of a node whose operands are all constants, or none if it cannot be evaluated.
Values fold_constants(const Node& node, GraphBuilder& build);

/// Arithmetic that does nothing, or has a cheaper spelling.
Rules arithmetic_rules();
/// Views that do nothing, merge or cancel, and operators that are views in disguise.
Rules view_rules();
/// Activations and normalisations that a model spells out.
Rules spelled_out_rules();
Rules attention_rules();
/// Pads, scales and biases that a convolution, matrix product or pool can absorb.
Rules absorbing_rules();
/// Views that keep pointwise nodes from fusing into a convolution or matrix product.
Rules view_moving_rules();
/// Slices that throw away work which need not be done.
Rules slice_moving_rules();

/// Keeps one of each set of nodes that compute the same.
void merge_duplicates(Rewriter& rewriter);
/// Turns products of one operand with several constant matrices into one product and slices.
void merge_sibling_products(Rewriter& rewriter);

}  // namespace ingot::passes
