// cp.async and the tensor memory accelerator. A load reads its source at once and lands at its wait, with poison in its
// target meanwhile.
#include <algorithm>
#include <cstring>

#include "emulation/grid.h"
#include "emulation/tensor_map.h"

namespace ingot::emulation {
namespace {

void copy_async(void* shared, const void* global, bool valid) {
  checked_shared_address(shared, 16, 16, "copy_async");
  Chunk chunk{static_cast<char*>(shared), {}};
  // PTX makes no exception for a copy that reads nothing.
  if (reinterpret_cast<std::uintptr_t>(global) % 16 != 0) {
    fail("copy_async reads {}, which is not aligned to 16", describe_address(global));
  }
  if (valid) std::memcpy(chunk.bytes.data(), global, 16);
  std::memset(shared, kPoison, 16);
  running_thread->copies.operations.push_back(chunk);
}

void wait_copies(int pending) {
  CommitQueue<Chunk>& copies = running_thread->copies;
  const std::size_t due = copies.due(pending);
  for (std::size_t i = 0; i < due; ++i) std::memcpy(copies.operations[i].target, copies.operations[i].bytes.data(), 16);
  copies.retire(pending);
}

using Coordinates = std::array<std::int64_t, 5>;

MapDescription read_map(const void* pointer, int rank, bool im2col, const int* corner, const char* function) {
  const auto& arguments = running_grid->launch().arguments;
  if (pointer < arguments.data() || pointer >= arguments.data() + arguments.size()) {
    fail("{} is given a map that is not among the kernel's arguments", function);
  }
  MapDescription map{};
  std::memcpy(&map, pointer, sizeof(map));
  if (map.mark != MapDescription::kMark) fail("{} is given a map that was never encoded", function);
  if (map.rank != rank || map.im2col != im2col) {
    fail("{} is given {} map of rank {}", function, map.im2col ? "an im2col" : "a tiled", int{map.rank});
  }
  if (corner[0] * map.element_bytes % 16 != 0) {
    fail("{} starts its rows at element {}, which is not aligned to 16 bytes", function, corner[0]);
  }
  return map;
}

/// The part of the 16 bytes at `at` that is in range, which may be none.
struct Span {
  char* data = nullptr;
  std::size_t bytes = 0;
};

Span span_at(const MapDescription& map, const Coordinates& at) {
  std::int64_t offset = at[0] * map.element_bytes;
  for (int axis = 0; axis < map.rank; ++axis) {
    if (at[axis] < 0 || at[axis] > map.last_indices[axis]) return {};
    if (axis > 0) offset += at[axis] * map.strides_bytes[axis - 1];
  }
  const std::int64_t bytes_left = (map.last_indices[0] - at[0] + 1) * map.element_bytes;
  return {map.base + offset, static_cast<std::size_t>(std::min<std::int64_t>(16, bytes_left))};
}

/// The first element of each row of a tiled box.
std::vector<Coordinates> rows_of_tile(const MapDescription& map, const int* corner) {
  std::vector<Coordinates> rows;
  Coordinates at{};
  std::copy_n(corner, map.rank, at.begin());
  for (int axis = 1; axis < map.rank || rows.empty();) {
    rows.push_back(at);
    for (axis = 1; axis < map.rank; ++axis) {
      at[axis] += map.steps[axis];
      if (at[axis] < std::int64_t{corner[axis]} + map.box[axis]) break;
      at[axis] = corner[axis];
    }
  }
  return rows;
}

/// A window's corner moves by the steps within the bounding box, which runs from the lower corner to the last pixel
/// plus the upper corner. Past its end it starts again at the lower corner, in the next row or image.
std::vector<Coordinates> rows_of_windows(const MapDescription& map, const int* corner, int offset_x, int offset_y) {
  const auto last = [&](int axis) { return std::int64_t{map.last_indices[axis]} + map.upper_corner[axis - 1]; };
  Coordinates at{corner[0], corner[1], corner[2], corner[3]};
  for (int axis = 1; axis <= 2; ++axis) {
    if (at[axis] >= map.lower_corner[axis - 1] && at[axis] <= last(axis)) continue;
    fail("load_windows starts at {} on axis {}, outside the bounding box from {} to {}", at[axis], axis,
         map.lower_corner[axis - 1], last(axis));
  }
  if (offset_x > 255 || offset_y > 255) fail("load_windows has offsets {} and {}, past 255", offset_x, offset_y);
  std::vector<Coordinates> rows;
  for (int pixel = 0; pixel < map.box[1]; ++pixel) {
    rows.push_back({at[0], at[1] + offset_x, at[2] + offset_y, at[3]});
    int axis = 1;
    for (; axis <= 2 && (at[axis] += map.steps[axis]) > last(axis); ++axis) at[axis] = map.lower_corner[axis - 1];
    if (axis == 3) at[3] += map.steps[3];
  }
  return rows;
}

/// The rows land densely from `shared` on.
void load_rows(const MapDescription& map, const std::vector<Coordinates>& rows, Block& block, const void* shared,
               const void* barrier, const char* function) {
  const int elements_per_chunk = 16 / map.element_bytes;
  unsigned address = checked_shared_address(shared, 16, 128, function);
  std::vector<Chunk> chunks;
  for (Coordinates at : rows) {
    for (int element = 0; element < map.box[0]; element += elements_per_chunk) {
      chunks.push_back({shared_pointer(block, swizzled(address, map.swizzle_bytes), 16, function), {}});
      const Span source = span_at(map, at);
      std::copy_n(source.data, source.bytes, chunks.back().bytes.data());
      at[0] += elements_per_chunk;
      address += 16;
    }
  }
  send_chunks(block, barrier, chunks, function);
}

void load_tile(void* shared, const void* pointer, void* barrier, const int* corner, int rank_of_map, int ranks) {
  const char* function = ranks < 0 ? "load_tile" : "multicast_tile";
  const MapDescription map = read_map(pointer, rank_of_map, false, corner, function);
  const std::vector<Coordinates> rows = rows_of_tile(map, corner);
  if (ranks < 0) return load_rows(map, rows, *running_thread->block, shared, barrier, function);
  for (int rank = 0; rank < 16; ++rank) {
    if (((ranks >> rank) & 1) != 0) load_rows(map, rows, running_grid->peer(rank), shared, barrier, function);
  }
}

void load_windows(void* shared, const void* pointer, void* barrier, const int* corner, int offset_x, int offset_y) {
  const MapDescription map = read_map(pointer, 4, true, corner, "load_windows");
  load_rows(map, rows_of_windows(map, corner, offset_x, offset_y), *running_thread->block, shared, barrier,
            "load_windows");
}

}  // namespace

void install_copies() {
  machine.copy_async = copy_async;
  machine.commit_copies = [] { running_thread->copies.commit(); };
  machine.wait_copies = wait_copies;
  machine.load_tile = load_tile;
  machine.load_windows = load_windows;
}

}  // namespace ingot::emulation
