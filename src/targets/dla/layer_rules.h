#pragma once

#include <optional>
#include <string>

#include "graph/graph.h"
#include "targets/dla/chip.h"

namespace ingot::dla {

/// The rule of the chip that this node breaks, with the offending value. `arithmetic` is what a convolution is taken
/// to multiply in until its precision is chosen.
std::optional<std::string> broken_rule(const Node& node, const Chip& chip, DType arithmetic);

/// Why the precision that was chosen for this node is beyond a DLA.
std::optional<std::string> broken_precision_rule(const Node& node);

/// Ends the origin of a node that converts one of the engine's inputs or outputs from or to a DLA's own format.
inline constexpr std::string_view kReformatMark = " (reformat)";
bool is_reformat(const Node& node);

/// Whether its result is made of its operands' elements, unchanged.
bool only_moves(const Node& node);

}  // namespace ingot::dla
