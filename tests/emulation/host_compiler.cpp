#include "emulation/host_compiler.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/checksum.h"
#include "base/error.h"
#include "base/file.h"
#include "emulation/scratch_folder.h"

namespace ingot::emulation {
namespace {

// Without the standard libraries the sanitizer's reports go to the host header, and linking takes no time.
constexpr const char* kHostFlags =
    "-std=c++17 -O1 -w -pipe -shared -fPIC -nostdlib -fvisibility=hidden -fno-exceptions -fno-rtti "
    "-fno-asynchronous-unwind-tables -fno-stack-protector -fno-threadsafe-statics -fno-strict-aliasing -fwrapv "
    "-fno-math-errno -fsigned-char -fsanitize=alignment,bounds";

struct CommandResult {
  bool succeeded = false;
  std::string output;
};

CommandResult run_command(const std::string& command) {
  CommandResult result;
  std::FILE* pipe = popen((command + " 2>&1").c_str(), "re");
  if (pipe == nullptr) return result;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), pipe)) {
    result.output.append(buffer.data(), count);
  }
  result.succeeded = pclose(pipe) == 0;
  return result;
}

/// Fused multiply-adds round as the GPU's do, and spare a call to the C library.
const char* processor_flags() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("fma")) return "-mfma";
#endif
  return "";
}

class HostCompiler final : public cuda::KernelCompiler {
 public:
  HostCompiler() : program_(std::getenv("CXX") != nullptr ? std::getenv("CXX") : "c++") {
    const CommandResult identity = run_command(program_ + " --version");
    found_ = identity.succeeded;
    std::string contents = identity.output + kHostFlags + processor_flags();
    for (const cuda::KernelHeader& header : cuda::kernel_headers()) folder_.write(header.name, header.text);
    for (const cuda::KernelHeader& header : host_headers()) {
      folder_.write(header.name, header.text);
      contents += header.text;
    }
    version_ = "host " + digest(contents);
  }

  std::string version(int /*architecture*/) const override { return version_; }

  std::optional<std::string> refusal(int /*architecture*/) const override {
    if (found_) return std::nullopt;
    return formatted("the emulated GPU needs a C++ compiler, and '{}' does not run", program_);
  }

  cuda::CompiledKernel compile(const std::string& source, int architecture) const override {
    const std::string stem = formatted("kernel{}", compiled_++);
    folder_.write(stem + ".cpp", source);
    const CommandResult result =
        run_command(formatted("cd '{0}' && {1} {2} {3} -DINGOT_ARCHITECTURE={4} {5}.cpp -o {5}.so", folder_.path(),
                              program_, kHostFlags, processor_flags(), architecture, stem));
    folder_.remove(stem + ".cpp");
    if (!result.succeeded) {
      throw error(ErrorCode::kDevice, "{} could not compile a kernel for the emulated sm_{}:\n{}", program_,
                  architecture, result.output);
    }
    cuda::CompiledKernel kernel{.registers = 64, .log = result.output};
    const auto library = MappedFile::open(folder_.path() + "/" + stem + ".so");
    // A driver is given no length, so the image opens with one.
    kernel.image = formatted("{} {} ", architecture, library->bytes().size()) + std::string(library->bytes());
    folder_.remove(stem + ".so");
    return kernel;
  }

 private:
  std::string program_;
  bool found_ = false;
  std::string version_;
  ScratchFolder folder_;
  mutable std::atomic<int> compiled_ = 0;
};

}  // namespace

const cuda::KernelCompiler& host_compiler() {
  static const HostCompiler compiler;
  return compiler;
}

}  // namespace ingot::emulation
