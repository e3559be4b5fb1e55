// Holds a build to its budget of resident memory: whatever is large asks before it allocates.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "ingot/error.h"

namespace ingot {

/// No fault of a target or a rewrite, so nothing should work around it but by taking less memory.
struct OverHostBudget : Error {
  explicit OverHostBudget(const Error& error) : Error(error) {}
};

/// A bound on the whole process's resident memory. It binds the threads that have a HostBudgetScope of it.
class HostBudget {
 public:
  /// For the small allocations that never ask.
  static constexpr std::uint64_t kMarginBytes = 8 << 20;

  explicit HostBudget(std::uint64_t limit_bytes) : limit_bytes_(limit_bytes) {}
  /// This thread's, or null.
  static HostBudget* current();

  /// Keeps room for so much of mapped files, which become resident as they are read, without asking.
  void expect_mapped(std::uint64_t bytes);
  /// What could be claimed now, after all that can be given back has been.
  std::uint64_t spare_bytes();

 private:
  friend class HostClaim;
  std::uint64_t used_bytes() const;

  std::uint64_t limit_bytes_;
  std::uint64_t mapped_bytes_ = 0;
  std::uint64_t claimed_bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable released_;
};

/// Binds this thread, and the jobs that it runs, to a budget or to none.
class HostBudgetScope {
 public:
  explicit HostBudgetScope(HostBudget* budget);
  HostBudgetScope(const HostBudgetScope&) = delete;
  HostBudgetScope& operator=(const HostBudgetScope&) = delete;
  ~HostBudgetScope();

 private:
  HostBudget* outer_;
};

/// Room for memory that is about to be used. Without a budget it does nothing. Otherwise it waits while other threads'
/// claims are in the way, and throws OverHostBudget if there is no room even without them.
class HostClaim {
 public:
  /// `purpose` completes "needs 3 MiB for".
  HostClaim(std::uint64_t bytes, const char* purpose);
  HostClaim(const HostClaim&) = delete;
  HostClaim& operator=(const HostClaim&) = delete;
  ~HostClaim();

  /// For memory that outlives the claim: it must be resident by then, or later claims would not see it.
  void make_resident(void* data) const;

 private:
  HostBudget* budget_ = nullptr;
  std::uint64_t bytes_;
};

}  // namespace ingot
