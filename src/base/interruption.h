#pragma once

#include <cstddef>
#include <functional>

namespace ingot {

/// While it lives, stages that this thread runs on the host call `poll` before each layer and each turn of a loop,
/// and it may throw. They can take many seconds, which is too long to ignore a user who cancels.
class InterruptionScope {
 public:
  using Poll = std::function<void(std::size_t layers_done, std::size_t layer_count)>;
  explicit InterruptionScope(Poll poll);
  InterruptionScope(const InterruptionScope&) = delete;
  InterruptionScope& operator=(const InterruptionScope&) = delete;
  ~InterruptionScope();

 private:
  Poll poll_;
  const Poll* outer_;
};

/// Does nothing outside an InterruptionScope.
void allow_interruption(std::size_t layers_done, std::size_t layer_count);

}  // namespace ingot
