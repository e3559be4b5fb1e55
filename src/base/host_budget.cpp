#include "base/host_budget.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/host_memory.h"

namespace ingot {
namespace {

/// Asking the system takes tens of microseconds, so small claims add up to this before it is asked.
constexpr std::uint64_t kAskingStepBytes = 1 << 20;
constexpr std::uint64_t kSmallestPageBytes = 4096;

thread_local HostBudget* thread_budget = nullptr;
thread_local std::uint64_t unasked_bytes = 0;
thread_local int claims_held = 0;

void give_back_host_memory() {
  release_all_mapped_pages();
  release_free_memory();
}

}  // namespace

HostBudget* HostBudget::current() { return thread_budget; }

void HostBudget::expect_mapped(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  mapped_bytes_ = bytes;
}

std::uint64_t HostBudget::used_bytes() const { return resident_bytes() + mapped_bytes_ + kMarginBytes; }

std::uint64_t HostBudget::spare_bytes() {
  const std::lock_guard lock(mutex_);
  if (used_bytes() > limit_bytes_ / 2) give_back_host_memory();
  return limit_bytes_ - std::min(limit_bytes_, used_bytes() + claimed_bytes_);
}

HostBudgetScope::HostBudgetScope(HostBudget* budget) : outer_(std::exchange(thread_budget, budget)) {}
HostBudgetScope::~HostBudgetScope() { thread_budget = outer_; }

HostClaim::HostClaim(std::uint64_t bytes, const char* purpose) : bytes_(bytes) {
  if (thread_budget == nullptr || (unasked_bytes += bytes) < kAskingStepBytes) return;
  unasked_bytes = 0;
  HostBudget& budget = *thread_budget;
  std::unique_lock lock(budget.mutex_);
  // A thread that holds a claim must not wait, since the others may be waiting for it.
  const auto others = [&] { return claims_held > 0 ? 0 : budget.claimed_bytes_; };
  const auto fits = [&] { return budget.used_bytes() + others() + bytes <= budget.limit_bytes_; };
  while (!fits()) {
    give_back_host_memory();
    if (fits()) break;
    if (others() == 0) {
      const auto spell = [](std::uint64_t count) { return format_bytes(static_cast<double>(count)); };
      const std::uint64_t used = budget.used_bytes();
      throw OverHostBudget(
          error(ErrorCode::kOutOfMemory, "the build needs {} of host memory for {}, but holds {} of the {} it may use",
                spell(bytes), purpose, spell(used), spell(budget.limit_bytes_))
              .hint(formatted("allow more than {}M, or use smaller samples or typical shapes", (used + bytes) >> 20)));
    }
    budget.released_.wait(lock);
  }
  budget.claimed_bytes_ += bytes;
  ++claims_held;
  budget_ = &budget;
}

HostClaim::~HostClaim() {
  if (budget_ == nullptr) return;
  --claims_held;
  const std::lock_guard lock(budget_->mutex_);
  budget_->claimed_bytes_ -= bytes_;
  budget_->released_.notify_all();
}

void HostClaim::make_resident(void* data) const {
  if (thread_budget == nullptr) return;
  for (std::uint64_t at = 0; at < bytes_; at += kSmallestPageBytes) static_cast<volatile char*>(data)[at] = 0;
}

}  // namespace ingot
