// Finds NVRTC and compiles with it.
#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "runtime/cuda/device.h"
#include "targets/cuda/compiler.h"

namespace ingot::cuda {
namespace {

struct NvrtcLibrary {
  void* handle = nullptr;
  std::string path;
  int major = 0, minor = 0;
  std::vector<int> architectures;

  /// Every function returns zero on success.
  template <class... Args>
  int call(const char* name, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(handle, name));
    return function != nullptr ? function(args...) : -1;
  }

  std::string version() const { return formatted("{}.{}", major, minor); }
};

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string folder_holding(const void* symbol) {
  Dl_info info{};
  const std::string path = dladdr(symbol, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Patterns of the folders where a toolkit or one of NVIDIA's wheels may have put it.
std::vector<std::string> nvrtc_folders() {
  std::vector<std::string> folders;
  std::vector<std::string> prefixes{environment_value("VIRTUAL_ENV"), environment_value("CONDA_PREFIX")};
  const std::string path = environment_value("PATH") + ":";
  for (std::size_t at = 0; at < path.size(); at = path.find(':', at) + 1) {
    if (path[at] == '/') prefixes.push_back(path.substr(at, path.find(':', at) - at) + "/..");
  }
  if (const std::string home = environment_value("HOME"); !home.empty()) prefixes.push_back(home + "/.local");
  for (const std::string& toolkit : {environment_value("CUDA_HOME"), environment_value("CUDA_PATH"), prefixes[1],
                                     std::string("/usr/local/cuda*"), std::string("/opt/cuda")}) {
    if (!toolkit.empty()) folders.push_back(toolkit + "/lib*");
  }
  const auto add_wheels = [&](const std::string& packages) {
    folders.push_back(packages + "/nvidia/cu1[0-9]/lib");
    folders.push_back(packages + "/nvidia/cuda_nvrtc/lib");
  };
  // Our own Python package lies beside NVIDIA's.
  if (const std::string own = folder_holding(&typeid(NvrtcLibrary)); own.starts_with('/')) {
    add_wheels(own + "/..");
    add_wheels(own + "/../..");
  }
  for (const std::string& prefix : prefixes) {
    if (!prefix.empty()) add_wheels(prefix + "/lib/python3*/*-packages");
  }
  return folders;
}

/// Names for dlopen, the newest version first.
std::vector<std::string> nvrtc_candidates() {
  const std::vector<std::string> folders = nvrtc_folders();
  std::vector<std::string> candidates;
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"}) {
    candidates.emplace_back(name);
    for (const std::string& folder : folders) {
      for (std::string& path : paths_matching(folder + "/" + name)) {
        if (path.find("/stubs/") == std::string::npos) candidates.push_back(std::move(path));
      }
    }
  }
  return candidates;
}

std::optional<NvrtcLibrary> open_nvrtc(const std::string& name) {
  NvrtcLibrary library{dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)};
  int count = 0;
  if (library.handle == nullptr || library.call("nvrtcVersion", &library.major, &library.minor) != 0 ||
      library.call("nvrtcGetNumSupportedArchs", &count) != 0) {
    return std::nullopt;
  }
  library.architectures.resize(count);
  library.call("nvrtcGetSupportedArchs", library.architectures.data());
  // Earlier versions list sm_90, but lack sm_90a or st.async.
  if (std::pair(library.major, library.minor) < std::pair(12, 1)) std::erase(library.architectures, 90);
  // NVRTC opens its companion by name alone, which fails outside the loader's path unless it is already in.
  const std::string folder = folder_holding(dlsym(library.handle, "nvrtcVersion"));
  dlopen(formatted("{}/libnvrtc-builtins.so.{}", folder, library.version()).c_str(), RTLD_LAZY | RTLD_LOCAL);
  library.path = folder + "/" + name.substr(name.rfind('/') + 1);
  return library;
}

/// Opens libraries only as far as a question needs.
class NvrtcFinder {
 public:
  static NvrtcFinder& instance() {
    static NvrtcFinder finder;
    return finder;
  }

  /// Zero is any architecture. One whose cubins this machine's driver can load is preferred.
  const NvrtcLibrary* library_for(int architecture) {
    const std::lock_guard lock(mutex_);
    if (const auto known = chosen_.find(architecture); known != chosen_.end()) return known->second;
    const std::optional<DeviceInfo> device = find_device();
    const NvrtcLibrary* best = nullptr;
    for (auto library = opened_.begin();; ++library) {
      if (library == opened_.end() && (library = open_next()) == opened_.end()) break;
      if (architecture != 0 && std::ranges::count(library->architectures, architecture) == 0) continue;
      const bool loadable = !device || library->major <= device->driver_version / 1000;
      if (best == nullptr || loadable) best = &*library;
      if (loadable) break;
    }
    return chosen_[architecture] = best;
  }

 private:
  std::list<NvrtcLibrary>::iterator open_next() {
    while (next_ < candidates_.size()) {
      std::optional<NvrtcLibrary> library = open_nvrtc(candidates_[next_++]);
      if (library) return opened_.insert(opened_.end(), std::move(*library));
    }
    return opened_.end();
  }

  std::mutex mutex_;
  std::vector<std::string> candidates_ = nvrtc_candidates();
  std::size_t next_ = 0;
  std::list<NvrtcLibrary> opened_;
  std::map<int, const NvrtcLibrary*> chosen_;
};

constexpr const char* kNvrtcMissing =
    "NVRTC (libnvrtc.so.13, .12 or .11.2) is not on the loader's path, under CUDA_HOME or /usr/local/cuda, or in a "
    "Python environment; install the CUDA toolkit, or run `pip install nvidia-cuda-nvrtc`";

/// The largest number that stands just before `label` in ptxas's report.
int figure_before(const std::string& log, std::string_view label) {
  int largest = 0;
  for (std::size_t at = log.find(label); at != std::string::npos && at > 0; at = log.find(label, at + 1)) {
    const std::size_t digits = log.find_last_not_of("0123456789", at - 1) + 1;
    largest = std::max(largest, static_cast<int>(std::strtol(log.c_str() + digits, nullptr, 10)));
  }
  return largest;
}

std::vector<std::string> nvrtc_options(const NvrtcLibrary& library, int architecture) {
  std::vector<std::string> options{formatted("-arch=sm_{}{}", architecture, architecture == 90 ? "a" : ""),
                                   "-std=c++17", "-default-device", "--ptxas-options=-v"};
  // A result from NVRTC's own cache would come without ptxas's report.
  if (std::pair(library.major, library.minor) >= std::pair(12, 9)) options.emplace_back("--no-cache");
  return options;
}

class NvrtcCompiler final : public KernelCompiler {
 public:
  std::string version(int architecture) const override {
    const NvrtcLibrary& library = require_library(architecture);
    return formatted("NVRTC {} {}", library.version(), join(nvrtc_options(library, architecture), " "));
  }

  std::optional<std::string> refusal(int architecture) const override {
    if (NvrtcFinder::instance().library_for(architecture) != nullptr) return std::nullopt;
    const NvrtcLibrary* other = NvrtcFinder::instance().library_for(0);
    if (other == nullptr) return kNvrtcMissing;
    return formatted("NVRTC {} cannot compile for sm_{}; it knows sm_{}", other->version(), architecture,
                     join(other->architectures, ", sm_"));
  }

  CompiledKernel compile(const std::string& source, int architecture) const override {
    const NvrtcLibrary& library = require_library(architecture);
    std::vector<const char*> texts;
    std::vector<const char*> names;
    for (const KernelHeader& header : kernel_headers()) {
      texts.push_back(header.text.data());
      names.push_back(header.name.data());
    }
    void* program = nullptr;
    if (library.call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", static_cast<int>(texts.size()),
                     texts.data(), names.data()) != 0) {
      throw error(ErrorCode::kDevice, "NVRTC {} could not take a kernel's source", library.version());
    }
    const auto destroy = [&](void** owned) { library.call("nvrtcDestroyProgram", owned); };
    const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);
    const auto fetch = [&](const char* size_function, const char* function) {
      std::size_t size = 0;
      library.call(size_function, program, &size);
      std::string bytes(size, '\0');
      if (size > 0) library.call(function, program, bytes.data());
      return bytes;
    };

    const std::vector<std::string> options = nvrtc_options(library, architecture);
    std::vector<const char*> pointers(options.size());
    std::ranges::transform(options, pointers.begin(), &std::string::c_str);
    const int result = library.call("nvrtcCompileProgram", program, static_cast<int>(pointers.size()), pointers.data());
    CompiledKernel kernel;
    kernel.log = fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
    std::erase(kernel.log, '\0');
    if (result == 0) kernel.image = fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN");
    if (kernel.image.empty()) {
      throw error(ErrorCode::kDevice, "NVRTC {} could not compile a kernel for sm_{} (error {}):\n{}",
                  library.version(), architecture, result, kernel.log);
    }
    kernel.registers = figure_before(kernel.log, " registers");
    kernel.spill_bytes = figure_before(kernel.log, " bytes spill stores");
    // The wording is shared by C7509, C7510 and their later relatives.
    kernel.serialized_products = kernel.log.find("instructions are serialized") != std::string::npos;
    return kernel;
  }

 private:
  const NvrtcLibrary& require_library(int architecture) const {
    const NvrtcLibrary* library = NvrtcFinder::instance().library_for(architecture);
    if (library == nullptr) throw Error(ErrorCode::kDevice, refusal(architecture).value_or(kNvrtcMissing));
    return *library;
  }
};

}  // namespace

const KernelCompiler& nvrtc_compiler() {
  static const NvrtcCompiler compiler;
  return compiler;
}

std::optional<NvrtcInfo> find_nvrtc(std::string* why_not) {
  const NvrtcLibrary* library = NvrtcFinder::instance().library_for(0);
  if (library != nullptr) return NvrtcInfo{library->version(), library->path};
  if (why_not != nullptr) *why_not = kNvrtcMissing;
  return std::nullopt;
}

}  // namespace ingot::cuda
