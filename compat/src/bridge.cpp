#include "bridge.h"

#include <algorithm>
#include <mutex>

namespace ingot::compat {
namespace {

constexpr std::pair<nv::DataType, DType> kSharedTypes[] = {
    {nv::DataType::kFLOAT, DType::kFloat32}, {nv::DataType::kHALF, DType::kFloat16},
    {nv::DataType::kINT8, DType::kInt8},     {nv::DataType::kINT32, DType::kInt32},
    {nv::DataType::kBOOL, DType::kBool},     {nv::DataType::kUINT8, DType::kUint8},
    {nv::DataType::kBF16, DType::kBfloat16}, {nv::DataType::kINT64, DType::kInt64}};

class HostMemory final : public nv::IHostMemory {
 public:
  explicit HostMemory(std::string bytes) : bytes_(std::move(bytes)) {}
  void* data() const noexcept override { return bytes_.data(); }
  std::size_t size() const noexcept override { return bytes_.size(); }

 private:
  mutable std::string bytes_;
};

std::mutex scopes_mutex;
std::vector<nv::ILogger*> scoped_loggers;

void log_to_newest_scope() {
  if (scoped_loggers.empty()) return set_log_sink({});
  set_log_sink([logger = scoped_loggers.back()](Severity severity, const std::string& line) {
    // TensorRT's list has one more at its head.
    logger->log(static_cast<nv::ILogger::Severity>(static_cast<int>(severity) + 1), line.c_str());
  });
}

}  // namespace

Dims dims_from(const nv::Dims& dims) {
  if (dims.nbDims < 0 || dims.nbDims > nv::Dims::MAX_DIMS) {
    throw Error(ErrorCode::kInvalidArgument, "nbDims is " + std::to_string(dims.nbDims) + ", not from 0 to 8");
  }
  return {dims.d, dims.d + dims.nbDims};
}

nv::Dims nv_dims(const Dims& dims) {
  if (dims.size() > nv::Dims::MAX_DIMS) throw Error(ErrorCode::kUnsupported, "Dims cannot hold more than 8 axes");
  nv::Dims result{static_cast<int32_t>(dims.size()), {}};
  std::ranges::copy(dims, result.d);
  return result;
}

DType dtype_from(nv::DataType type) {
  for (const auto& [theirs, ours] : kSharedTypes) {
    if (theirs == type) return ours;
  }
  throw Error(ErrorCode::kUnsupported, "Ingot has no FP8 or INT4 tensors");
}

nv::DataType nv_type(DType dtype) {
  for (const auto& [theirs, ours] : kSharedTypes) {
    if (ours == dtype) return theirs;
  }
  throw Error(ErrorCode::kUnsupported, "DataType has no name for " + to_string(dtype))
      .hint("call setType on the tensor before building");
}

std::string name_from(const char* name) {
  if (name == nullptr) throw Error(ErrorCode::kInvalidArgument, "a name is null");
  return name;
}

const Dims& bound_of(const ShapeRange& range, nv::OptProfileSelector bound) {
  return bound == nv::OptProfileSelector::kMIN   ? range.min
         : bound == nv::OptProfileSelector::kOPT ? range.opt
                                                 : range.max;
}

LogScope::LogScope(nv::ILogger& logger) : logger_(&logger) {
  const std::lock_guard lock(scopes_mutex);
  scoped_loggers.push_back(logger_);
  log_to_newest_scope();
}

LogScope::~LogScope() {
  const std::lock_guard lock(scopes_mutex);
  scoped_loggers.erase(std::ranges::find(scoped_loggers, logger_));
  log_to_newest_scope();
}

nv::ILogger& silent_logger() {
  static struct : nv::ILogger {
    void log(Severity /*severity*/, const char* /*message*/) noexcept override {}
  } logger;
  return logger;
}

nv::IHostMemory* new_host_memory(std::string bytes) { return new HostMemory(std::move(bytes)); }

}  // namespace ingot::compat
