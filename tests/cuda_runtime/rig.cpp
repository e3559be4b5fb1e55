#include "cuda_runtime/rig.h"

#include <set>

#include "base/float16.h"

namespace ingot::cuda {

std::string GpuTest::name_of(const testing::TestParamInfo<int>& info) {
  return info.param == kRealGpu ? "gpu" : formatted("emulated_sm_{}", info.param);
}

void GpuTest::SetUp() {
  if (GetParam() != kRealGpu) {
    if (const auto refusal = emulation::emulation_refusal()) GTEST_SKIP() << *refusal;
    emulate({.architecture = GetParam()});
    return;
  }
  std::string why_not;
  if (!find_device(&why_not)) GTEST_SKIP() << why_not;
  if (const auto refusal = compiler_refusal(architecture())) GTEST_SKIP() << *refusal;
}

void GpuTest::emulate(const emulation::GpuOptions& options) { emulated_gpu_.emplace(options); }

Kernel GpuTest::kernel(const std::string& source, bool for_any_gpu) const {
  static std::set<std::pair<std::string, int>> checked;
  const std::string whole =
      formatted("#include \"{}\"\n{}", architecture() == 90 ? "device_hopper.cuh" : "device.cuh", source);
  if (emulated() && for_any_gpu && !nvrtc_compiler().refusal(architecture()) &&
      checked.emplace(whole, architecture()).second) {
    const KernelCompiler* host = replace_compiler(nullptr);
    EXPECT_NO_THROW(compile_kernel(whole, architecture()));
    replace_compiler(host);
  }
  return {"test", compile_kernel(whole, architecture()).image};
}

std::string GpuTest::run_on_bytes(const Kernel& kernel, Launch launch, const std::vector<std::string>& inputs,
                                  std::size_t output_bytes) const {
  Plan plan{.architecture = architecture(), .kernels = {kernel}, .layer_count = 1};
  std::vector<DeviceMemory> memory;
  std::vector<const void*> pointers;
  for (const std::string& input : inputs) {
    const int index = static_cast<int>(pointers.size());
    plan.buffers.push_back({.kind = Buffer::Kind::kInput, .bytes = std::ssize(input), .index = index});
    launch.pointers.push_back({index});
    pointers.push_back(memory.emplace_back(upload(input)).data());
  }
  plan.buffers.push_back({.kind = Buffer::Kind::kOutput, .bytes = static_cast<std::int64_t>(output_bytes)});
  launch.pointers.push_back({static_cast<int>(inputs.size()), 0, true});
  launch.grid.resize(3, 1);
  plan.launches = {launch};

  const DeviceMemory output = upload(std::string(output_bytes, '\xee'));
  void* const output_pointer = output.data();
  const auto stage = load_stage(plan);
  const auto executor = stage->make_executor({});
  executor->run({.inputs = pointers, .outputs = {&output_pointer, 1}});
  return download(output);
}

DeviceMemory upload(const std::string& bytes) {
  DeviceMemory memory(bytes.size());
  copy(memory.data(), bytes.data(), bytes.size(), nullptr);
  synchronize(nullptr);
  return memory;
}

std::string download(const DeviceMemory& memory) {
  std::string bytes(memory.bytes(), '\0');
  copy(bytes.data(), memory.data(), bytes.size(), nullptr);
  synchronize(nullptr);
  return bytes;
}

testing::AssertionResult fails_with(const std::function<void()>& action, ErrorCode code,
                                    const std::vector<std::string>& words) {
  try {
    action();
  } catch (const Error& failure) {
    bool matches = failure.code() == code;
    for (const std::string& word : words) matches &= std::string_view(failure.what()).find(word) != std::string::npos;
    return testing::AssertionResult(matches) << "it threw: " << failure.what();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

OperandMatrix::OperandMatrix(const std::string& type, int rows, int row_bytes, Dice& dice)
    : integer(type == "i8"),
      depth(row_bytes / (integer          ? 1
                         : type == "tf32" ? 4
                                          : 2)) {
  for (int i = 0; i < rows * depth; ++i) {
    const int value = values.emplace_back(dice.below(255) - 127);
    if (integer) {
      bytes += static_cast<char>(value);
    } else if (type == "tf32") {
      bytes += bytes_of<float>({static_cast<float>(value)});
    } else {
      bytes += bytes_of<std::uint16_t>({(type == "f16" ? float_to_half : float_to_bfloat)(static_cast<float>(value))});
    }
  }
}

std::string OperandMatrix::times(const OperandMatrix& other) const {
  std::vector<int> sums;
  for (std::size_t row = 0; row < values.size(); row += depth) {
    for (std::size_t column = 0; column < other.values.size(); column += depth) {
      int& sum = sums.emplace_back(0);
      for (int k = 0; k < depth; ++k) sum += values[row + k] * other.values[column + k];
    }
  }
  return integer ? bytes_of(sums) : bytes_of(std::vector<float>(sums.begin(), sums.end()));
}

}  // namespace ingot::cuda
