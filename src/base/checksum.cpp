#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/format.h"

namespace ingot {

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return formatted("{:016x}{:016x}", hash.high64, hash.low64);
}

RunningChecksum::RunningChecksum() : state_(std::make_shared<XXH3_state_t>()) {
  XXH3_64bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void RunningChecksum::add(std::string_view bytes) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
}

std::uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(static_cast<XXH3_state_t*>(state_.get())); }

}  // namespace ingot
