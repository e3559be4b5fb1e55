#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operators/variants.h"
#include "targets/target.h"

namespace ingot::test {

/// What decides whether a back end runs a case by default.
struct Combination {
  const Variant& variant;
  bool has_products;
  bool sampled;
  /// The same for each back end, and evenly spread over combinations.
  std::size_t number;
};

/// A target, and the machine that runs what it compiles.
struct Backend {
  enum class Machine { kHost, kGpu, kEmulatedGpu, kNone };

  std::string name;
  Machine machine;
  bool (*runs_by_default)(const Combination& combination);
  std::string gpu_tier;
  int architecture = 0;  ///< For the CUDA target, unless it is the real GPU's.

  /// Why this computer cannot serve it, or nothing.
  std::optional<std::string> absence() const;
  /// Whatever must exist while its target is in use.
  std::shared_ptr<void> set_up() const;
  std::unique_ptr<Target> make_target() const;
};

const std::vector<Backend>& all_backends();

}  // namespace ingot::test
