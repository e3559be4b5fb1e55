// What a kernel compiled for the host calls in the emulator. It includes nothing, so that kernels compile quickly.
#pragma once

namespace ingot::emulation {

enum class Operand { kHalf, kBfloat, kTf32, kInt8 };

struct BlockPosition {
  int index[3];
  int grid_x;
  int rank;  ///< In the cluster.
  char* shared;
};

/// The shared address of `BlockPosition::shared`. Hardware too keeps the first KiB for itself.
constexpr unsigned kFirstSharedAddress = 1024;

/// Each kernel `name` exports one as `name_traits`.
struct KernelTraits {
  unsigned long argument_bytes;
  int most_threads;
};

struct Machine {
  // Of the thread that is running.
  int thread;
  const BlockPosition* block;

  void (*fail_at)(const char* what, const char* file, int line);
  unsigned (*shared_address)(const void* pointer);
  void (*sync_block)();
  void (*sync_warp)();
  void (*wait_for_inputs)();
  unsigned long long (*shuffle)(unsigned long long bits, int lane);
  void (*copy_async)(void* shared, const void* global, bool valid);
  void (*commit_copies)();
  void (*wait_copies)(int pending);
  void (*load_matrices)(unsigned* fragment, const void* row, bool transposed);
  void (*multiply_tile)(Operand operand, void* sum, const unsigned* a, unsigned b0, unsigned b1);

  void (*arrive_cluster)();
  void (*wait_cluster)();
  void (*init_barrier)(void* barrier, int arrivals);
  void (*arrive)(void* barrier, int rank, int expected_bytes);
  void (*wait_phase)(void* barrier, int parity);
  void (*send_to_peer)(void* shared, void* barrier, int rank, const unsigned* words);
  /// `ranks` is negative without multicast.
  void (*load_tile)(void* shared, const void* map, void* barrier, const int* corner, int rank_of_map, int ranks);
  void (*load_windows)(void* shared, const void* map, void* barrier, const int* corner, int offset_x, int offset_y);
  void (*sync_warpgroup)();
  void (*begin_products)();
  void (*multiply_async)(Operand operand, int columns, void* sum, unsigned long long a, unsigned long long b,
                         bool accumulate);
  void (*commit_products)();
  void (*wait_products)(int pending);
};

}  // namespace ingot::emulation
