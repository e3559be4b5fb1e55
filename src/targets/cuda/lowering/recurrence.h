#pragma once

#include "targets/cuda/lowering/site.h"

namespace ingot::cuda {

/// Why the kernel cannot take a Recurrence, or nothing if it can.
std::optional<std::string> recurrence_refusal(const Node& node);
Candidates list_recurrence(const Site& site);

}  // namespace ingot::cuda
