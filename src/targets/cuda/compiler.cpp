#include "targets/cuda/compiler.h"

#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "base/checksum.h"
#include "base/disk_cache.h"
#include "base/error.h"
#include "base/host_budget.h"

namespace ingot::cuda {
namespace {

constexpr std::uint64_t kKernelBytesOnDisk = std::uint64_t{1} << 30;
constexpr std::size_t kKernelBytesInMemory = std::size_t{64} << 20;

std::atomic<const KernelCompiler*> replacement_compiler{nullptr};

const KernelCompiler& active_compiler() {
  const KernelCompiler* replacement = replacement_compiler.load();
  return replacement != nullptr ? *replacement : nvrtc_compiler();
}

/// Adds the headers that `text` reaches. Only those are in a kernel's key, so an edit to one spares the other kernels.
void add_included_headers(std::string_view text, std::set<std::string_view>& names, std::string& contents) {
  constexpr std::string_view kDirective = "#include \"";
  for (std::size_t at = text.find(kDirective); at != std::string_view::npos; at = text.find(kDirective, at)) {
    at += kDirective.size();
    const std::string_view name = text.substr(at, text.find('"', at) - at);
    for (const KernelHeader& header : kernel_headers()) {
      if (header.name != name || !names.insert(header.name).second) continue;
      contents += header.text;
      add_included_headers(header.text, names, contents);
    }
  }
}

std::string kernel_key(const KernelCompiler& compiler, const std::string& source, int architecture) {
  std::set<std::string_view> names;
  std::string contents = source;
  add_included_headers(source, names, contents);
  return formatted("kernel 2, {}, sm_{}, {}", compiler.version(architecture), architecture, digest(contents));
}

using KernelFigures = std::array<std::int32_t, 4>;

std::string encode_kernel(const CompiledKernel& kernel) {
  const KernelFigures figures{kernel.registers, kernel.spill_bytes, kernel.serialized_products,
                              static_cast<std::int32_t>(kernel.log.size())};
  return std::string(reinterpret_cast<const char*>(figures.data()), sizeof(figures)) + kernel.log + kernel.image;
}

std::optional<CompiledKernel> decode_kernel(std::string_view bytes) {
  KernelFigures figures{};
  if (bytes.size() < sizeof(figures)) return std::nullopt;
  std::memcpy(figures.data(), bytes.data(), sizeof(figures));
  bytes.remove_prefix(sizeof(figures));
  const auto log_size = static_cast<std::size_t>(figures[3]);
  if (log_size > bytes.size()) return std::nullopt;
  return CompiledKernel{std::string(bytes.substr(log_size)), figures[0], figures[1], figures[2] != 0,
                        std::string(bytes.substr(0, log_size))};
}

/// Threads that ask for the same kernel share one compilation.
class KernelMemory {
 public:
  struct Slot {
    std::mutex mutex;
    std::optional<CompiledKernel> kernel;
  };

  std::shared_ptr<Slot> slot(const std::string& key) {
    const std::lock_guard lock(mutex_);
    if (bytes_ > kKernelBytesInMemory) {
      slots_.clear();
      bytes_ = 0;
    }
    std::shared_ptr<Slot>& found = slots_[key];
    if (!found) found = std::make_shared<Slot>();
    return found;
  }

  void count(const CompiledKernel& kernel) { bytes_ += kernel.image.size() + kernel.log.size(); }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Slot>> slots_;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace

CompiledKernel compile_kernel(const std::string& source, int architecture) {
  static KernelMemory memory;
  static const DiskCache disk = DiskCache::named("kernels", kKernelBytesOnDisk);
  const KernelCompiler& compiler = active_compiler();
  const std::string key = kernel_key(compiler, source, architecture);
  const std::shared_ptr<KernelMemory::Slot> slot = memory.slot(key);
  const std::lock_guard lock(slot->mutex);
  if (slot->kernel) return *slot->kernel;
  if (const std::optional<std::string> stored = disk.find(key)) slot->kernel = decode_kernel(*stored);
  if (!slot->kernel) {
    static std::atomic<bool> has_compiled = false;
    const HostClaim claim(kCompilationBytes + (has_compiled ? 0 : kCompilerCodeBytes), "the kernel compiler");
    slot->kernel = compiler.compile(source, architecture);
    has_compiled = true;
    disk.store(key, encode_kernel(*slot->kernel));
  }
  memory.count(*slot->kernel);
  return *slot->kernel;
}

std::optional<std::string> compiler_refusal(int architecture) { return active_compiler().refusal(architecture); }

std::string compiler_identity(int architecture) {
  std::string contents = active_compiler().version(architecture);
  for (const KernelHeader& header : kernel_headers()) contents += header.text;
  return digest(contents);
}

const KernelCompiler* replace_compiler(const KernelCompiler* compiler) {
  return replacement_compiler.exchange(compiler);
}

}  // namespace ingot::cuda
