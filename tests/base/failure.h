#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "ingot/error.h"

namespace ingot::test {

/// That `call` throws an Error whose text holds `words`.
inline testing::AssertionResult fails_with(const std::string& words, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& failure) {
    if (std::string(failure.what()).find(words) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "no '" << words << "' in: " << failure.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace ingot::test
