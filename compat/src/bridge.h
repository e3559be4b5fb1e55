#pragma once

#include <string>
#include <type_traits>

#include "NvInferRuntime.h"
#include "ingot/ingot.h"

// What all the classes behind TensorRT's interfaces share.

namespace ingot::compat {

namespace nv = nvinfer1;

constexpr nv::Dims kNoDims{-1, {}};

Dims dims_from(const nv::Dims& dims);
/// Throws past eight axes.
nv::Dims nv_dims(const Dims& dims);
/// Each throws for a type that the other side lacks.
DType dtype_from(nv::DataType type);
nv::DataType nv_type(DType dtype);
/// Throws on null.
std::string name_from(const char* name);
const Dims& bound_of(const ShapeRange& range, nv::OptProfileSelector bound);

template <class T>
T* at_or_null(const std::vector<T*>& items, int32_t index) {
  return index >= 0 && index < std::ssize(items) ? items[index] : nullptr;
}

/// TensorRT's way to fail: the cause goes to the logger, and `failure` is returned.
template <class Work>
std::invoke_result_t<Work> or_logged(nv::ILogger& logger, std::invoke_result_t<Work> failure,
                                     const Work& work) noexcept {
  try {
    return work();
  } catch (const std::exception& error) {
    logger.log(nv::ILogger::Severity::kERROR, error.what());
    return failure;
  }
}

/// While it lives, the library's lines go to this logger. The log is one for the process, so the newest scope has it.
class LogScope {
 public:
  explicit LogScope(nv::ILogger& logger);
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

 private:
  nv::ILogger* logger_;
};

nv::ILogger& silent_logger();

nv::IHostMemory* new_host_memory(std::string bytes);
nv::ICudaEngine* new_engine(const Engine& engine, nv::ILogger& logger);
nv::IExecutionContext* new_context(const nv::ICudaEngine& owner, const Engine& engine, nv::ILogger& logger);

}  // namespace ingot::compat
