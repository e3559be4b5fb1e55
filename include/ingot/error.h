#pragma once

#include <exception>
#include <string>
#include <vector>

namespace ingot {

enum class ErrorCode {
  kInvalidArgument,      ///< An option, name, shape or buffer that the caller gave.
  kInvalidModel,         ///< The model breaks the rules of ONNX.
  kUnsupported,          ///< Valid, but beyond Ingot or the chosen target.
  kShapeOutsideProfile,  ///< The engine was not built for this shape.
  kInvalidEngine,        ///< Damaged, or not an engine.
  kFile,
  kOutOfMemory,
  kDevice,    ///< The driver or the kernel compiler failed.
  kAccuracy,  ///< No engine meets the tolerance.
  kCancelled,
  kInternal,
};

/// The one exception that Ingot throws. `what()` is the message, then a line for each `during`, then the hint.
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message);

  /// Says what to try instead.
  Error& hint(std::string advice);
  /// Adds what was going on, innermost first: `during("importing node 'conv1'")`.
  Error& during(std::string activity);

  ErrorCode code() const { return code_; }
  const std::string& message() const { return message_; }
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  void compose();

  ErrorCode code_;
  std::string message_;
  std::vector<std::string> activities_;
  std::string hint_;
  std::string text_;
};

}  // namespace ingot
