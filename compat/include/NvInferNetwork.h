#pragma once

// The part of NvInfer.h that describes a network. Include that header, as with TensorRT.

#include "NvInferRuntimeBase.h"

namespace nvinfer1 {

/// Only kSTRONGLY_TYPED has an effect.
enum class NetworkDefinitionCreationFlag : int32_t { kEXPLICIT_BATCH, kSTRONGLY_TYPED, kEXPLICIT_PRECISION };
using NetworkDefinitionCreationFlags = uint32_t;

// clang-format off
enum class LayerType : int32_t {
  kCONVOLUTION, kCAST, kACTIVATION, kPOOLING, kLRN, kSCALE, kSOFTMAX, kDECONVOLUTION, kCONCATENATION, kELEMENTWISE,
  kPLUGIN, kUNARY, kPADDING, kSHUFFLE, kREDUCE, kTOPK, kGATHER, kMATRIX_MULTIPLY, kRAGGED_SOFTMAX, kCONSTANT,
  kIDENTITY, kPLUGIN_V2, kSLICE, kSHAPE, kPARAMETRIC_RELU, kRESIZE, kTRIP_LIMIT, kRECURRENCE, kITERATOR, kLOOP_OUTPUT,
  kSELECT, kFILL, kQUANTIZE, kDEQUANTIZE, kCONDITION, kCONDITIONAL_INPUT, kCONDITIONAL_OUTPUT, kSCATTER, kEINSUM,
  kASSERTION, kONE_HOT, kNON_ZERO, kGRID_SAMPLE, kNMS, kREVERSE_SEQUENCE, kNORMALIZATION, kPLUGIN_V3, kFULLY_CONNECTED
};
// clang-format on

/// The network owns it. What is set here is checked when the network is built.
class ITensor : public INoCopy {
 public:
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual Dims getDimensions() const noexcept = 0;
  /// For an input. The shapes of the other tensors follow.
  virtual void setDimensions(const Dims& dims) noexcept = 0;
  virtual DataType getType() const noexcept = 0;
  /// For an input or an output.
  virtual void setType(DataType type) noexcept = 0;
  virtual TensorFormats getAllowedFormats() const noexcept = 0;
  /// They must include kLINEAR.
  virtual void setAllowedFormats(TensorFormats formats) noexcept = 0;

  virtual bool setDynamicRange(float min, float max) noexcept = 0;
  virtual bool dynamicRangeIsSet() const noexcept = 0;
  virtual float getDynamicRangeMin() const noexcept = 0;
  virtual float getDynamicRangeMax() const noexcept = 0;
  virtual void resetDynamicRange() noexcept = 0;

  virtual bool isNetworkInput() const noexcept = 0;
  virtual bool isNetworkOutput() const noexcept = 0;
  bool isShapeTensor() const noexcept { return false; }
  bool isExecutionTensor() const noexcept { return true; }
};

/// One node of the ONNX model, without its parameters. The network owns it.
class ILayer : public INoCopy {
 public:
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual LayerType getType() const noexcept = 0;
  virtual int32_t getNbInputs() const noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  /// Null for an optional one that the node leaves out.
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;

  virtual void setPrecision(DataType type) noexcept = 0;
  virtual DataType getPrecision() const noexcept = 0;
  virtual bool precisionIsSet() const noexcept = 0;
  virtual void resetPrecision() noexcept = 0;
  /// A node has one precision, so this counts only where `setPrecision` was not called.
  virtual void setOutputType(int32_t index, DataType type) noexcept = 0;
  virtual DataType getOutputType(int32_t index) const noexcept = 0;
  virtual bool outputTypeIsSet(int32_t index) const noexcept = 0;
  virtual void resetOutputType(int32_t index) noexcept = 0;
};

/// A parsed ONNX model. Networks cannot be built layer by layer.
class INetworkDefinition : public INoCopy {
 public:
  virtual const char* getName() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual bool getFlag(NetworkDefinitionCreationFlag flag) const noexcept = 0;
  bool hasImplicitBatchDimension() const noexcept { return false; }

  virtual int32_t getNbInputs() const noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;
  virtual ILayer* getLayer(int32_t index) const noexcept = 0;
  virtual void markOutput(ITensor& tensor) noexcept = 0;
  virtual void unmarkOutput(ITensor& tensor) noexcept = 0;
};

}  // namespace nvinfer1
