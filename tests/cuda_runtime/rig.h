#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <optional>

#include "base/error.h"
#include "emulation/emulated_gpu.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/stage.h"

namespace ingot::cuda {

/// As a parameter of `GpuTest`. Any other is the architecture to emulate.
inline constexpr int kRealGpu = 0;

class GpuTest : public testing::TestWithParam<int> {
 public:
  static std::string name_of(const testing::TestParamInfo<int>& info);

 protected:
  void SetUp() override;
  bool emulated() const { return emulated_gpu_.has_value(); }
  /// Replaces the emulated GPU, before anything is on it.
  void emulate(const emulation::GpuOptions& options);
  int architecture() const { return require_device().architecture; }

  /// The entry is `test`. On the emulated GPU it checks that NVRTC takes the source too, if `for_any_gpu`.
  Kernel kernel(const std::string& source, bool for_any_gpu = true) const;

  /// Runs one launch. The inputs are the first buffers and the output is the next, and the kernel gets their pointers.
  std::string run_on_bytes(const Kernel& kernel, Launch launch, const std::vector<std::string>& inputs,
                           std::size_t output_bytes) const;
  template <class T>
  std::vector<T> run(const Kernel& kernel, const Launch& launch, const std::vector<std::string>& inputs,
                     std::size_t count) const {
    std::vector<T> output(count);
    std::memcpy(output.data(), run_on_bytes(kernel, launch, inputs, count * sizeof(T)).data(), count * sizeof(T));
    return output;
  }

 private:
  std::optional<emulation::EmulatedGpu> emulated_gpu_;
};

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

DeviceMemory upload(const std::string& bytes);
std::string download(const DeviceMemory& memory);

/// Whether `action` throws an Error with this code, whose text has all these words.
testing::AssertionResult fails_with(const std::function<void()>& action, ErrorCode code,
                                    const std::vector<std::string>& words);

/// The same numbers on every machine.
class Dice {
 public:
  explicit Dice(std::uint64_t seed = 1) : state_(seed) {}
  int below(int limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int>((state_ >> 33) % limit);
  }

 private:
  std::uint64_t state_;
};

/// An operand of the tensor cores: small integers, so that every sum is exact.
struct OperandMatrix {
  /// `type` is as kernels spell it.
  OperandMatrix(const std::string& type, int rows, int row_bytes, Dice& dice);
  /// this * other^T, as the bytes of its sums.
  std::string times(const OperandMatrix& other) const;

  bool integer;
  int depth;
  std::vector<int> values;
  std::string bytes;
};

}  // namespace ingot::cuda
