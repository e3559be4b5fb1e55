#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "ingot/context.h"

namespace ingot::tools {

/// One inference, in milliseconds since the measurement began. The three phases follow each other at once.
struct Query {
  double enqueue_start = 0, enqueue_end = 0;
  double start = 0;
  double upload = 0, compute = 0, download = 0;  ///< Durations.

  double latency() const { return upload + compute + download; }
  double end() const { return start + latency(); }
};

/// A context with buffers of its own, and on a GPU a stream of its own.
class Lane {
 public:
  Lane(const Engine& engine, const NamedTensors& inputs, bool transfers);

  /// Times count from `origin_seconds`, on the clock of `seconds_now`.
  void start_clock(double origin_seconds);
  /// Starts an inference. On a GPU, two are kept in flight, so that it never waits for the host.
  void launch();
  /// Waits for all that were started.
  const std::vector<Query>& finish();
  void forget_queries() { queries_.clear(); }

  std::vector<LayerTime> profile();
  /// Those of the last inference.
  NamedTensors outputs();

 private:
  struct Buffer {
    std::string name;
    Tensor host;
    DeviceBuffer device;
  };
  struct Flight {
    std::array<Event, 4> marks;
    std::optional<Query> query;
  };
  struct Gpu {
    Stream stream;
    Event origin;
    double origin_ms = 0;
    std::array<Flight, 2> flights;
    std::size_t launched = 0;
  };

  Buffer make_buffer(const std::string& name, DType dtype, const Dims& dims) const;
  double now_ms() const;
  void upload();
  void download();
  void land(Flight& flight);

  Context context_;
  bool transfers_;
  std::unique_ptr<Gpu> gpu_;  ///< Null on the CPU.
  std::vector<Buffer> inputs_, outputs_;
  double origin_seconds_ = 0;
  std::vector<Query> queries_;
};

}  // namespace ingot::tools
