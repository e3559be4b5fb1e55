#pragma once

#include "NvInfer.h"

namespace nvonnxparser {

enum class ErrorCode : int32_t { kSUCCESS = 0, kMODEL_DESERIALIZE_FAILED = 3, kUNSUPPORTED_NODE = 8 };
enum class OnnxParserFlag : int32_t { kNATIVE_INSTANCENORM };

class IParserError {
 public:
  virtual ~IParserError() = default;
  virtual ErrorCode code() const = 0;
  /// It names the node, so the next four say nothing.
  virtual const char* desc() const = 0;
  int32_t node() const { return -1; }
  const char* file() const { return ""; }
  const char* func() const { return ""; }
  int32_t line() const { return 0; }
};

class IParser : public nvinfer1::INoCopy {
 public:
  /// Copies the bytes. `model_path` says where external weights are.
  virtual bool parse(const void* data, std::size_t size, const char* model_path = nullptr) noexcept = 0;
  virtual bool parseFromFile(const char* path, int verbosity) noexcept = 0;
  virtual bool supportsOperator(const char* op) const noexcept = 0;
  /// Ingot has one way to normalise, so these have no effect.
  void setFlag(OnnxParserFlag /*flag*/) noexcept {}
  void clearFlag(OnnxParserFlag /*flag*/) noexcept {}

  virtual int32_t getNbErrors() const noexcept = 0;
  virtual const IParserError* getError(int32_t index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;
};

IParser* createParser(nvinfer1::INetworkDefinition& network, nvinfer1::ILogger& logger) noexcept;

}  // namespace nvonnxparser
