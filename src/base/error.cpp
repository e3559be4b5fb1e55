#include "ingot/error.h"

#include <utility>

namespace ingot {

Error::Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) { compose(); }

Error& Error::hint(std::string advice) {
  hint_ = std::move(advice);
  compose();
  return *this;
}

Error& Error::during(std::string activity) {
  activities_.push_back(std::move(activity));
  compose();
  return *this;
}

void Error::compose() {
  text_ = message_;
  for (const std::string& activity : activities_) text_ += "\n  while " + activity;
  if (!hint_.empty()) text_ += "\n  hint: " + hint_;
}

}  // namespace ingot
