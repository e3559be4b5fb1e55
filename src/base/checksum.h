#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ingot {

/// XXH3. It finds damage, and is no defence against forgery.
std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

/// 128 bits as 32 hexadecimal digits: enough to stand for the bytes in a key.
std::string digest(std::string_view bytes);

/// `checksum` of bytes that arrive in pieces.
class RunningChecksum {
 public:
  RunningChecksum();
  void add(std::string_view bytes);
  std::uint64_t value() const;

 private:
  std::shared_ptr<void> state_;
};

}  // namespace ingot
