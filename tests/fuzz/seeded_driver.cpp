// Stands in for libFuzzer where there is only g++: `ingot_fuzz RUNS SEED_FILE...` tries the same mutations every time.
// Each input is first written to ./input, so that a crash leaves its cause behind.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "common/files.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size);

namespace {

void mutate(std::string& bytes, std::mt19937& random) {
  constexpr std::array kTelling{'\0', '\1', '\x7f', '\x80', '\xff', '9', '-'};
  if (bytes.empty()) return;
  const std::size_t at = random() % bytes.size();
  const std::size_t kind = random() % 10;
  if (kind < 4) {
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 8));
  } else if (kind < 7) {
    bytes[at] = kTelling[random() % kTelling.size()];
  } else if (kind == 7) {
    bytes.erase(at, 1 + random() % 8);
  } else if (kind == 8) {
    bytes.insert(at, bytes.substr(random() % bytes.size(), 16));
  } else {
    bytes.resize(at);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int record = open("input", O_WRONLY | O_CREAT, 0644);
  if (argc < 3 || record < 0) {
    std::fputs("usage, in a folder that can be written: ingot_fuzz RUNS SEED_FILE...\n", stderr);
    return 2;
  }
  std::vector<std::string> seeds;
  for (int i = 2; i < argc; ++i) seeds.emplace_back(ingot::tools::read_file(argv[i]).bytes);

  std::mt19937 random(1);
  const long runs = std::atol(argv[1]);
  for (long run = 0; run < runs; ++run) {
    std::string bytes = seeds[run % seeds.size()];
    for (auto count = 1 + random() % 3; count > 0; --count) mutate(bytes, random);
    if (pwrite(record, bytes.data(), bytes.size(), 0) < 0 || ftruncate(record, std::ssize(bytes)) != 0) return 2;
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  std::printf("%ld inputs\n", runs);
}
