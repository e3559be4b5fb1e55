#pragma once

#include "graph/op.h"

namespace ingot {

/// Reduces the given axes, which ascend, to extent 1.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  enum class Kind { kSum, kMean, kMax, kMin, kProduct };
  Kind kind = Kind::kSum;
  std::vector<int> axes;

  static constexpr auto fields() { return std::tuple{Field{"kind", &Reduce::kind}, Field{"axes", &Reduce::axes}}; }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// The int64 position of the extreme along one axis, which stays with extent 1.
struct ArgReduce {
  static constexpr std::string_view kName = "arg_reduce";
  bool largest = true;
  int axis = 0;
  bool last_of_equals = false;

  static constexpr auto fields() {
    return std::tuple{Field{"largest", &ArgReduce::largest}, Field{"axis", &ArgReduce::axis},
                      Field{"last_of_equals", &ArgReduce::last_of_equals}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

struct Softmax {
  static constexpr std::string_view kName = "softmax";
  int axis = 0;
  bool logarithm = false;

  static constexpr auto fields() {
    return std::tuple{Field{"axis", &Softmax::axis}, Field{"logarithm", &Softmax::logarithm}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// (x - mean) / sqrt(variance + epsilon) over the given axes, which ascend. Without `centred` the mean is taken as
/// zero. Layer, instance, group and RMS normalisation are this, followed by their scale and bias.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  std::vector<int> axes;
  float epsilon = 0;
  bool centred = true;

  static constexpr auto fields() {
    return std::tuple{Field{"axes", &Normalize::axes}, Field{"epsilon", &Normalize::epsilon},
                      Field{"centred", &Normalize::centred}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

/// Two results, from one pass over the given axes, which stay with extent 1. Targets split Softmax and Normalize
/// into this and pointwise nodes.
struct Statistics {
  static constexpr std::string_view kName = "statistics";
  enum class Kind { kMeanAndVariance, kMaxAndExpSum /* The sum of exp(x - max). */ };
  Kind kind = Kind::kMeanAndVariance;
  std::vector<int> axes;

  static constexpr auto fields() {
    return std::tuple{Field{"kind", &Statistics::kind}, Field{"axes", &Statistics::axes}};
  }
  TensorTypes infer(Inference& inference) const;
  void evaluate(Evaluation& evaluation) const;
};

}  // namespace ingot
