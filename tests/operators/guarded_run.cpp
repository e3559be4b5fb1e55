#include "operators/guarded_run.h"

#include <algorithm>
#include <cstring>

#include "runtime/cuda/device.h"

namespace ingot::test {
namespace {

constexpr std::size_t kGuardBytes = 256;

/// NaN in every floating-point type, and an unlikely number in the others.
std::uint8_t poison_for(DType dtype) { return is_float(dtype) ? 0xFF : 0xA5; }

/// A tensor between two stretches of poison. Reading a float from them spoils the result, and writing to them shows.
class GuardedBuffer {
 public:
  GuardedBuffer(DType dtype, const Dims& dims, bool on_gpu, const Tensor* contents)
      : dtype_(dtype), dims_(dims), bytes_(element_count(dims) * size_of(dtype)) {
    host_ = Tensor(DType::kUint8, {static_cast<std::int64_t>(bytes_ + 2 * kGuardBytes)});
    std::memset(host_.data(), poison_for(dtype), host_.bytes());
    if (contents != nullptr && bytes_ > 0) std::memcpy(host_bytes() + kGuardBytes, contents->data(), bytes_);
    if (!on_gpu) return;
    device_ = cuda::DeviceMemory(host_.bytes());
    cuda::copy(device_.data(), host_.data(), host_.bytes(), nullptr);
  }

  /// Null for an empty tensor on the GPU, as callers may give, so that reading it faults.
  void* address() {
    if (bytes_ == 0 && device_.data() != nullptr) return nullptr;
    return static_cast<std::uint8_t*>(device_.data() != nullptr ? device_.data() : host_.data()) + kGuardBytes;
  }

  Tensor read_back(const std::string& name) {
    if (device_.data() != nullptr) {
      cuda::copy(host_.data(), device_.data(), host_.bytes(), nullptr);
      cuda::synchronize(nullptr);
    }
    for (const std::uint8_t* guard : {host_bytes(), host_bytes() + kGuardBytes + bytes_}) {
      if (std::count(guard, guard + kGuardBytes, poison_for(dtype_)) == kGuardBytes) continue;
      throw error(ErrorCode::kInternal, "memory {} '{}' was overwritten", guard == host_bytes() ? "before" : "after",
                  name);
    }
    return Tensor::borrow(dtype_, dims_, host_bytes() + kGuardBytes).clone();
  }

 private:
  std::uint8_t* host_bytes() { return static_cast<std::uint8_t*>(host_.data()); }

  DType dtype_;
  Dims dims_;
  std::size_t bytes_;
  Tensor host_;
  cuda::DeviceMemory device_;
};

}  // namespace

std::vector<Tensor> run_guarded(Executor& executor, bool on_gpu, const Graph& graph, const std::vector<Tensor>& inputs,
                                Bindings bindings) {
  std::vector<GuardedBuffer> sources;
  std::vector<GuardedBuffer> results;
  std::vector<const void*> input_addresses;
  std::vector<void*> output_addresses;
  for (const Tensor& input : inputs) {
    input_addresses.push_back(sources.emplace_back(input.dtype(), input.dims(), on_gpu, &input).address());
  }
  for (const Value* output : graph.outputs()) {
    output_addresses.push_back(
        results.emplace_back(output->dtype(), evaluate(output->shape(), bindings), on_gpu, nullptr).address());
  }
  std::vector<Tensor> late_outputs(results.size());
  if (on_gpu) cuda::synchronize(nullptr);
  executor.run({&bindings, input_addresses, output_addresses, late_outputs, nullptr});

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = graph.inputs()[i]->name;
    const Tensor after = sources[i].read_back(name);
    if (after.bytes() > 0 && std::memcmp(after.data(), inputs[i].data(), after.bytes()) != 0) {
      throw error(ErrorCode::kInternal, "input '{}' was overwritten", name);
    }
  }
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < results.size(); ++i) outputs.push_back(results[i].read_back(graph.output_names()[i]));
  return outputs;
}

}  // namespace ingot::test
