#include "lane.h"

#include <algorithm>
#include <cstring>

#include "common/console.h"

namespace ingot::tools {

Lane::Lane(const Engine& engine, const NamedTensors& inputs, bool transfers) : context_(engine), transfers_(transfers) {
  const Memory memory = context_.preferred_memory();
  if (memory == Memory::kDevice) gpu_ = std::make_unique<Gpu>();
  for (const auto& [name, tensor] : inputs) {
    context_.set_input_shape(name, tensor.dims());
    Buffer& buffer = inputs_.emplace_back(make_buffer(name, tensor.dtype(), tensor.dims()));
    if (tensor.bytes() > 0) std::memcpy(buffer.host.data(), tensor.data(), tensor.bytes());
    context_.bind_input(name, gpu_ ? buffer.device.data() : buffer.host.data(), memory, tensor.bytes());
  }
  for (const TensorInfo& output : engine.outputs()) {
    if (output.data_dependent) continue;
    Buffer& buffer = outputs_.emplace_back(make_buffer(output.name, output.dtype, context_.output_shape(output.name)));
    context_.bind_output(output.name, gpu_ ? buffer.device.data() : buffer.host.data(), memory, buffer.host.bytes());
  }
  if (gpu_) upload();
  // The first inference lays out memory and records the CUDA graph, and is never counted.
  context_.enqueue(gpu_ ? gpu_->stream.handle() : nullptr);
  context_.synchronize();
}

Lane::Buffer Lane::make_buffer(const std::string& name, DType dtype, const Dims& dims) const {
  if (!gpu_) return {name, Tensor(dtype, dims)};
  const std::size_t bytes = std::max<std::size_t>(element_count(dims), 1) * size_of(dtype);
  const std::shared_ptr<void> pinned = allocate_pinned(bytes);
  return {name, Tensor::borrow(dtype, dims, pinned.get(), pinned), DeviceBuffer(bytes)};
}

double Lane::now_ms() const { return 1000 * (seconds_now() - origin_seconds_); }

void Lane::start_clock(double origin_seconds) {
  origin_seconds_ = origin_seconds;
  if (!gpu_) return;
  gpu_->origin.record(gpu_->stream.handle());
  gpu_->origin.synchronize();
  gpu_->origin_ms = now_ms();
}

void Lane::upload() {
  for (Buffer& buffer : inputs_) {
    copy_to_device(buffer.device.data(), buffer.host.data(), buffer.host.bytes(), gpu_->stream.handle());
  }
}

void Lane::download() {
  for (Buffer& buffer : outputs_) {
    copy_to_host(buffer.host.data(), buffer.device.data(), buffer.host.bytes(), gpu_->stream.handle());
  }
}

void Lane::launch() {
  if (!gpu_) {
    const double start = now_ms();
    context_.enqueue();
    const double end = now_ms();
    queries_.push_back({.enqueue_start = start, .enqueue_end = end, .start = start, .compute = end - start});
    return;
  }
  Flight& flight = gpu_->flights[gpu_->launched++ % gpu_->flights.size()];
  land(flight);
  void* stream = gpu_->stream.handle();
  if (transfers_) {
    flight.marks[0].record(stream);
    upload();
  }
  flight.marks[1].record(stream);
  flight.query = Query{.enqueue_start = now_ms()};
  context_.enqueue(stream);
  flight.query->enqueue_end = now_ms();
  flight.marks[2].record(stream);
  if (transfers_) {
    download();
    flight.marks[3].record(stream);
  }
}

void Lane::land(Flight& flight) {
  if (!flight.query) return;
  const auto& marks = flight.marks;
  marks[transfers_ ? 3 : 2].synchronize();
  Query& query = queries_.emplace_back(*flight.query);
  query.start = gpu_->origin_ms + marks[transfers_ ? 0 : 1].milliseconds_since(gpu_->origin);
  query.compute = marks[2].milliseconds_since(marks[1]);
  if (transfers_) {
    query.upload = marks[1].milliseconds_since(marks[0]);
    query.download = marks[3].milliseconds_since(marks[2]);
  }
  flight.query.reset();
}

const std::vector<Query>& Lane::finish() {
  if (gpu_) {
    for (Flight& flight : gpu_->flights) land(flight);
  }
  return queries_;
}

std::vector<LayerTime> Lane::profile() { return context_.profile(gpu_ ? gpu_->stream.handle() : nullptr); }

NamedTensors Lane::outputs() {
  if (gpu_) {
    download();
    gpu_->stream.synchronize();
  }
  NamedTensors tensors;
  for (const Buffer& buffer : outputs_) tensors[buffer.name] = buffer.host.clone();
  for (const TensorInfo& output : context_.engine().outputs()) {
    if (output.data_dependent) tensors[output.name] = context_.late_output(output.name);
  }
  return tensors;
}

}  // namespace ingot::tools
