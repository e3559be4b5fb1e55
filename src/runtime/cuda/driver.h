#pragma once

#include "runtime/cuda/device.h"
#include "runtime/cuda/driver_api.h"

namespace ingot::cuda {

/// An opened driver, with its device. It lives as long as the process.
struct detail::Driver : DriverApi {
  void* context = nullptr;
  DeviceInfo device;

  /// Throws unless `result` is success. `action` reads "allocate memory".
  void check(int result, const char* action) const {
    if (result != kSuccess) fail(result, action);
  }
  [[noreturn]] void fail(int result, const char* action) const;
  Handle own(void* handle, Release::Kind kind) const { return {handle, Release{this, kind}}; }
};

using detail::Driver;
using detail::Handle;
using HandleKind = detail::Release::Kind;

/// Throws if there is no usable GPU.
const Driver& driver();

/// Makes the driver's context current. A thread that had another gets that one back.
class ContextScope {
 public:
  explicit ContextScope(const Driver& driver) noexcept;
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  const Driver& driver_;
  void* foreign_ = nullptr;
};

/// Lets this thread allocate and load without spoiling a stream capture, its own or another thread's.
class CaptureExemption {
 public:
  explicit CaptureExemption(const Driver& driver) : driver_(driver) {
    driver_.cuThreadExchangeStreamCaptureMode(&mode_);
  }
  CaptureExemption(const CaptureExemption&) = delete;
  CaptureExemption& operator=(const CaptureExemption&) = delete;
  ~CaptureExemption() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& driver_;
  int mode_ = kCaptureModeRelaxed;
};

}  // namespace ingot::cuda
