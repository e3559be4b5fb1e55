// The emulated driver allocates as it runs a graph, so only a real one lets us count our own allocations.
#include <cstdlib>
#include <new>

#include "engine/support.h"
#include "runtime/cuda/device.h"

namespace {
thread_local std::size_t heap_allocations = 0;
}  // namespace

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++heap_allocations;
  void* memory = std::malloc(bytes == 0 ? 1 : bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)

namespace ingot {
namespace {

TEST(Enqueue, AllocatesNothingOnceItHasRun) {
  if (!cuda::find_device()) GTEST_SKIP() << "there is no GPU";
  Context context(build_graph(dense_layer(), {.target = "cuda", .disk_cache = false, .optimization_level = 0}));
  const Stream stream;
  const DeviceBuffer input(sizeof(float) * 2 * 4), output(sizeof(float) * 2 * 3);
  context.set_input_shape("x", {2, 4});
  context.bind_input("x", input.data(), Memory::kDevice);
  context.bind_output("y", output.data(), Memory::kDevice);

  const std::size_t at_first = heap_allocations;
  context.enqueue(stream.handle());
  const std::size_t once_run = heap_allocations;
  for (int run = 0; run < 100; ++run) context.enqueue(stream.handle());
  EXPECT_EQ(heap_allocations, once_run);
  EXPECT_GT(once_run, at_first);
  stream.synchronize();
}

}  // namespace
}  // namespace ingot
