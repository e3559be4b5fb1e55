#include "base/interruption.h"

#include <utility>

namespace ingot {
namespace {

thread_local const InterruptionScope::Poll* current_poll = nullptr;

}  // namespace

InterruptionScope::InterruptionScope(Poll poll) : poll_(std::move(poll)), outer_(std::exchange(current_poll, &poll_)) {}
InterruptionScope::~InterruptionScope() { current_poll = outer_; }

void allow_interruption(std::size_t layers_done, std::size_t layer_count) {
  if (current_poll != nullptr) (*current_poll)(layers_done, layer_count);
}

}  // namespace ingot
