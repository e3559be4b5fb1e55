#pragma once

#include <exception>
#include <mutex>

#include "base/build_control.h"
#include "base/host_budget.h"
#include "base/parallel.h"
#include "builder/host_need.h"

namespace ingot {

/// A build's options, checked, with the machine's figures in place of zeros, and with its clock running. While it
/// lives, this thread keeps to its host budget and its number of threads.
class BuildLimits {
 public:
  explicit BuildLimits(const BuildOptions& given);
  BuildLimits(const BuildLimits&) = delete;
  BuildLimits& operator=(const BuildLimits&) = delete;

  /// With the time that is left. Any thread may call its `progress`.
  const BuildOptions& options();

  /// These throw, saying what is needed, if no build of the model fits the host budget. Until a graph is
  /// `simplified`, its tensors say little about a run.
  void require_room(const ModelSize& model, const std::vector<TargetChain>& chains);
  void require_room_for(const Graph& graph, const std::vector<TargetChain>& chains, bool simplified);
  void warn_if_over_budget() const;

  /// An exception of the user's progress callback cancels the build, and is thrown here.
  void rethrow_callback_failure() const;

 private:
  bool tell(const std::string& stage, std::size_t done, std::size_t total);

  BuildOptions options_;
  ProgressCallback callback_;
  std::uint64_t resident_at_start_ = 0;
  bool budget_given_;
  HostBudget budget_;
  HostBudgetScope budget_scope_{&budget_};
  ThreadLimit thread_limit_{options_.threads};
  std::uint64_t peak_at_start_;
  Deadline deadline_;
  std::mutex mutex_;
  bool cancelled_ = false;
  std::exception_ptr callback_failure_;
};

}  // namespace ingot
