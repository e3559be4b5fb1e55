#pragma once

// Ingot's form of TensorRT's C++ API: a program that builds and runs an ONNX model recompiles against it unchanged.
// It is source compatible only, needs no more than C++11, and has the calls of both 8.x and 10.x.
// Methods do not throw: they log the cause, and return null or false. Free objects with `delete` or `destroy()`.

#include <cstddef>
#include <cstdint>

#include "NvInferVersion.h"

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#else
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
#endif

namespace nvinfer1 {

using AsciiChar = char;

enum class DataType : int32_t { kFLOAT, kHALF, kINT8, kINT32, kBOOL, kUINT8, kFP8, kBF16, kINT64, kINT4 };
enum class TensorIOMode : int32_t { kNONE, kINPUT, kOUTPUT };
enum class TensorFormat : int32_t {
  kLINEAR,
  kCHW2,
  kHWC8,
  kCHW4,
  kCHW16,
  kCHW32,
  kDHWC8,
  kCDHW32,
  kHWC,
  kDLA_LINEAR,
  kDLA_HWC4,
  kHWC16,
  kDHWC
};
using TensorFormats = uint32_t;
enum class TensorLocation : int32_t { kDEVICE, kHOST };
enum class DeviceType : int32_t { kGPU, kDLA };
enum class ProfilingVerbosity : int32_t { kLAYER_NAMES_ONLY, kNONE, kDETAILED };
enum class OptProfileSelector : int32_t { kMIN, kOPT, kMAX };

/// -1 is an open extent. An `nbDims` of -1 reports a failure.
struct Dims {
  enum : int32_t { MAX_DIMS = 8 };
  int32_t nbDims;
  int64_t d[MAX_DIMS];
};
using Dims64 = Dims;

struct Dims2 : Dims {
  Dims2(int64_t d0 = 0, int64_t d1 = 0) : Dims{2, {d0, d1}} {}
};
struct DimsHW : Dims2 {
  DimsHW(int64_t height = 0, int64_t width = 0) : Dims2(height, width) {}
  int64_t& h() { return d[0]; }
  int64_t& w() { return d[1]; }
  int64_t h() const { return d[0]; }
  int64_t w() const { return d[1]; }
};
struct Dims3 : Dims {
  Dims3(int64_t d0 = 0, int64_t d1 = 0, int64_t d2 = 0) : Dims{3, {d0, d1, d2}} {}
};
struct Dims4 : Dims {
  Dims4(int64_t d0 = 0, int64_t d1 = 0, int64_t d2 = 0, int64_t d3 = 0) : Dims{4, {d0, d1, d2, d3}} {}
};

class ILogger {
 public:
  enum class Severity : int32_t { kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE };
  virtual ~ILogger() = default;
  virtual void log(Severity severity, const AsciiChar* message) noexcept = 0;
};

/// The base of what the library makes.
class INoCopy {
 public:
  INoCopy() = default;
  INoCopy(const INoCopy&) = delete;
  INoCopy& operator=(const INoCopy&) = delete;
  virtual ~INoCopy() = default;
  void destroy() noexcept { delete this; }
};

class IHostMemory : public INoCopy {
 public:
  virtual void* data() const noexcept = 0;
  virtual std::size_t size() const noexcept = 0;
  DataType type() const noexcept { return DataType::kINT8; }
};

}  // namespace nvinfer1

inline int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
