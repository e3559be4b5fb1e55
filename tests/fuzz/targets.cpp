// One entry point for every reader of files and flags; $INGOT_FUZZ_TARGET picks which. Whatever the bytes, a reader
// must return or throw an ingot::Error that blames them.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/checksum.h"
#include "base/disk_cache.h"
#include "common/numpy.h"
#include "common/text.h"
#include "engine/timing_cache.h"
#include "ingot/ingot.h"

namespace ingot {
namespace {

void expect_no_fault(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& fault) {
    if (fault.code() == ErrorCode::kInternal) throw;
  }
}

// With a true length and checksum, so that mutations get past the envelope.
std::string resealed(std::string file) {
  constexpr std::size_t kLengthAt = 16;
  const std::uint64_t length = file.size();
  if (length < kLengthAt + 2 * sizeof length) return file;
  std::memcpy(&file[kLengthAt], &length, sizeof length);
  const std::uint64_t sum = checksum({file.data(), length - sizeof sum});
  std::memcpy(&file[length - sizeof sum], &sum, sizeof sum);
  return file;
}

// The path of a file in memory, which holds the bytes until the next call.
std::string as_file(const std::string& bytes) {
  static const int descriptor = memfd_create("fuzz", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, bytes.data(), bytes.size(), 0) < 0) std::abort();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

void read_onnx(const std::string& bytes) {
  for (const std::string& blocker : inspect_model(Model::deserialize(bytes), {.target = "reference"}).blockers) {
    if (blocker.starts_with("internal error")) throw Error(ErrorCode::kInternal, blocker);
  }
}

void read_engine_file(const std::string& bytes) {
  const Engine engine = Engine::deserialize(resealed(bytes));
  engine.report();
  engine.serialize();
}

void read_caches(const std::string& bytes) {
  static const std::string entry = cache_folder() + "/fuzz/" + digest("key");
  static const DiskCache cache = DiskCache::named("fuzz", 1 << 20);
  cache.store("key", {});
  if (symlink(as_file(bytes).c_str(), (entry + ".link").c_str()) == 0)
    std::rename((entry + ".link").c_str(), entry.c_str());
  cache.find("key");
  parse_timings(resealed(bytes), "it");
}

void read_arrays(const std::string& bytes) {
  if (tools::is_npz(bytes)) {
    for (const auto& [name, tensor] : tools::read_npz(as_file(bytes))) tensor.clone();
  } else {
    tools::parse_npy({bytes, nullptr}).clone();
  }
}

void read_flags(const std::string& text) {
  expect_no_fault([&] { tools::parse_shape_flag(text); });
  expect_no_fault([&] { tools::parse_bytes(text); });
  expect_no_fault([&] { tools::parse_number(text); });
  expect_no_fault([&] { tools::parse_integer(text); });
}

using Reader = void (*)(const std::string&);

Reader chosen_reader() {
  constexpr std::array<std::pair<std::string_view, Reader>, 5> kReaders{{{"onnx", read_onnx},
                                                                         {"engine", read_engine_file},
                                                                         {"caches", read_caches},
                                                                         {"arrays", read_arrays},
                                                                         {"flags", read_flags}}};
  set_log_sink([](Severity, const std::string&) {});
  const char* wanted = std::getenv("INGOT_FUZZ_TARGET");
  for (const auto& [name, reader] : kReaders) {
    if (wanted != nullptr && name == wanted) return reader;
  }
  std::fputs("set INGOT_FUZZ_TARGET to onnx, engine, caches, arrays or flags\n", stderr);
  std::exit(2);
}

}  // namespace
}  // namespace ingot

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const ingot::Reader reader = ingot::chosen_reader();
  ingot::expect_no_fault([&] { reader(std::string(data, size)); });
  return 0;
}
