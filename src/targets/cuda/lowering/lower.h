#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// Why no kernel runs this node, or nothing if one does.
std::optional<std::string> kernel_refusal(const Node& node);

/// A graph cut into layers, each with its candidates. It needs no GPU and compiles nothing. The candidates refer to it,
/// so it cannot move.
class Lowering {
 public:
  Lowering(Graph graph, Gpu gpu);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;

  const Lowered& lowered() const { return lowered_; }

 private:
  Gpu gpu_;
  Graph graph_;
  std::vector<Fusion> fusions_;
  Places places_;
  StageContext stage_;
  Lowered lowered_;
};

}  // namespace ingot::cuda
