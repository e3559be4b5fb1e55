// A Datum as bytes, in the wire format of Protocol Buffers. docs/engines.md has the schema.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/datum.h"

namespace ingot {

inline constexpr std::uint64_t kTensorAlignment = 64;

constexpr std::uint64_t aligned_for_tensors(std::uint64_t offset) {
  return (offset + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment;
}

/// Tensors' elements are not in `description`. It refers to a second region, which holds `elements` in order, each
/// padded to the alignment. Tensors that share their elements appear there once.
struct EncodedDatum {
  std::string description;
  std::vector<Tensor> elements;
  std::uint64_t element_bytes = 0;
};

EncodedDatum encode(const Datum& datum);

/// The tensors of the result point into `elements`, and keep `owner` alive. Throws on anything malformed.
Datum decode(std::string_view description, std::string_view elements = {}, std::shared_ptr<const void> owner = {});

}  // namespace ingot
