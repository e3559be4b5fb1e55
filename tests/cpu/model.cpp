#include "cpu/model.h"

#include <cmath>
#include <cstring>

#include "graph/interpreter.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/stage.h"
#include "targets/target.h"

namespace ingot::cpu {
namespace {

constexpr int kPoison = 0xFF;  // NaN in every floating-point type.
constexpr std::int64_t kGuardBytes = 256;

void expect_close(const Tensor& found, const Tensor& expected, double tolerance) {
  const Tensor wide_found = found.converted(DType::kFloat64);
  const Tensor wide_expected = expected.converted(DType::kFloat64);
  const double* got = wide_found.as<double>().data();
  const double* wanted = wide_expected.as<double>().data();
  const std::int64_t size = expected.size();
  double largest = 0;
  for (std::int64_t i = 0; i < size; ++i) {
    if (std::isfinite(wanted[i]) && std::abs(wanted[i]) > largest) largest = std::abs(wanted[i]);
  }
  for (std::int64_t i = 0; i < size; ++i) {
    if (std::abs(got[i] - wanted[i]) <= tolerance * largest || got[i] == wanted[i]) continue;
    if (std::isnan(got[i]) && std::isnan(wanted[i])) continue;
    FAIL() << formatted("element {} of {} is {}, not {}", i, expected.dims(), got[i], wanted[i]);
  }
}

void run_and_compare(Executor& executor, Bindings bindings, const std::vector<Tensor>& inputs,
                     const std::vector<Tensor>& expected, double tolerance) {
  std::vector<const void*> input_data;
  input_data.reserve(inputs.size());
  for (const Tensor& tensor : inputs) input_data.push_back(tensor.data());
  std::vector<std::string> memories;
  memories.reserve(expected.size());
  std::vector<void*> output_data;
  output_data.reserve(expected.size());
  for (const Tensor& tensor : expected) {
    output_data.push_back(memories.emplace_back(tensor.bytes() + 2 * kGuardBytes, kPoison).data() + kGuardBytes);
  }
  executor.run({&bindings, input_data, output_data});
  for (std::size_t i = 0; i < expected.size(); ++i) {
    SCOPED_TRACE(formatted("output {}", i));
    expect_close(Tensor::borrow(expected[i].dtype(), expected[i].dims(), output_data[i]), expected[i], tolerance);
    memories[i].erase(kGuardBytes, expected[i].bytes());
    EXPECT_EQ(memories[i], std::string(2 * kGuardBytes, kPoison));
  }
}

}  // namespace

Value* CpuModel::input(const Shape& shape, DType dtype) {
  return graph.add_input(formatted("x{}", graph.inputs().size()), {dtype, shape});
}

Tensor CpuModel::random(const Dims& dims, float reach) {
  Tensor tensor(DType::kFloat32, dims);
  for (float& element : tensor.as<float>()) element = (static_cast<float>(generator_()) * 0x1p-31F - 1) * reach;
  return tensor;
}

Window CpuModel::window(int rank, std::int64_t size, std::int64_t stride, std::int64_t pad, std::int64_t dilation) {
  return {Dims(rank, size), Dims(rank, stride), Dims(rank, dilation), Shape(rank, pad), Shape(rank, pad)};
}

Value* CpuModel::conv(Value* x, std::int64_t channels, std::int64_t size, std::int64_t stride, std::int64_t groups) {
  const int rank = x->rank() - 2;
  Dims filter{channels, x->shape()[1].constant() / groups};
  filter.resize(rank + 2, size);
  Dims bias{channels};
  bias.resize(rank + 1, 1);
  const float reach = std::sqrt(3.F * static_cast<float>(channels) / static_cast<float>(element_count(filter)));
  return add(b.add(Conv{window(rank, size, stride, size / 2), groups}, {x, weights(filter, reach)}), weights(bias));
}

void CpuModel::compile(const Values& outputs) {
  for (Value* output : outputs) graph.add_output(formatted("y{}", graph.outputs().size()), output);
  stage = make_cpu_target()->compile(graph.clone(), options);
}

std::string CpuModel::tactics() const {
  std::vector<std::string> names;
  names.reserve(stage.layers.size());
  for (const LayerRecord& layer : stage.layers) names.push_back(layer.tactics.front().name);
  return join(names, " ");
}

void CpuModel::check(const Values& outputs, const std::vector<Bindings>& all_bindings) {
  if (graph.outputs().empty()) compile(outputs);
  std::vector<std::vector<Tensor>> inputs;
  std::vector<std::vector<Tensor>> expected;
  for (const Bindings& bindings : all_bindings) {
    std::vector<Tensor>& tensors = inputs.emplace_back(given);
    for (std::size_t i = tensors.size(); i < graph.inputs().size(); ++i) {
      const Value* value = graph.inputs()[i];
      const float reach = is_float(value->dtype()) ? 1 : 9;
      tensors.push_back(random(evaluate(value->shape(), bindings), reach).converted(value->dtype()));
    }
    expected.push_back(interpret(graph, tensors, bindings, [](const Value& value, Tensor& tensor) {
      if (value.narrowed) tensor = round_through(tensor, *value.narrowed);
    }));
  }
  for (const Kernels& kernels : supported_kernels()) {
    const auto loaded = load_stage(stage.plan, kernels);
    for (const int threads : {1, 3}) {
      const auto executor = loaded->make_executor({.threads = threads});
      for (std::size_t i = 0; i < all_bindings.size() && !HasFailure(); ++i) {
        SCOPED_TRACE(formatted("{} on {} threads, shapes {}: {}", kernels.name, threads, i, tactics()));
        run_and_compare(*executor, all_bindings[i], inputs[i], expected[i], tolerance);
      }
    }
  }
}

Tensor run_once(const CompiledStage& stage, const Tensor& input, int threads) {
  Tensor output(input.dtype(), input.dims());
  Bindings bindings;
  const void* from = input.data();
  void* to = output.data();
  load_stage(stage.plan)->make_executor({.threads = threads})->run({&bindings, {&from, 1}, {&to, 1}});
  return output;
}

}  // namespace ingot::cpu
