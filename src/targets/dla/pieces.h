// The rules that apply to a whole piece, which the DLA's compiler would make one loadable.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "targets/dla/chip.h"
#include "targets/target.h"

namespace ingot::dla {

struct Pools {
  std::uint64_t sram_bytes, local_dram_bytes, global_dram_bytes;
};

/// The options' pools, or else the chip's. Throws on a size that a DLA does not take.
Pools pools_for(const Chip& chip, const DlaOptions& options);

/// Nodes that must leave the piece for it to have one batch size and fit the pools. Where a pool overflows, the node
/// at which it does is given up, and the piece parts around it.
std::vector<Objection> objections_within(const Piece& piece, const Chip& chip, const Pools& pools);

double operations_of(const Piece& piece);
/// Whether it computes enough to be worth sending its tensors to the DLA and back.
bool repays_transfers(const Piece& piece);

/// A line for each tensor that crosses the piece's border, and one on the pools.
std::vector<std::string> describe_resources(const Piece& piece, const Pools& pools);

}  // namespace ingot::dla
