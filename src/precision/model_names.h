#pragma once

#include <set>
#include <string>

namespace ingot {

/// What the model called things, before simplification merged and dropped some.
struct ModelNames {
  std::set<std::string> nodes;
  std::set<std::string> tensors;
};

}  // namespace ingot
