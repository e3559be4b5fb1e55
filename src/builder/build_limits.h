#pragma once

#include <exception>
#include <mutex>

#include "base/build_control.h"
#include "builder/target_chain.h"

namespace ingot {

/// A build's options, checked, with the machine's figures in place of zeros, and with its clock running.
class BuildLimits {
 public:
  explicit BuildLimits(const BuildOptions& given);
  BuildLimits(const BuildLimits&) = delete;
  BuildLimits& operator=(const BuildLimits&) = delete;

  /// With the time that is left. Any thread may call its `progress`.
  const BuildOptions& options();

  /// Throws, saying what is needed, if no build of this graph fits the host budget.
  void require_room_for(const Graph& graph, const std::vector<TargetChain>& chains) const;

  /// An exception of the user's progress callback cancels the build, and is thrown here.
  void rethrow_callback_failure() const;

 private:
  bool tell(const std::string& stage, std::size_t done, std::size_t total);

  BuildOptions options_;
  ProgressCallback callback_;
  bool budget_given_;
  Deadline deadline_;
  std::mutex mutex_;
  bool cancelled_ = false;
  std::exception_ptr callback_failure_;
};

}  // namespace ingot
