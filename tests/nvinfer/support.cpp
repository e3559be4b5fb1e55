#include "nvinfer/support.h"

#include <gtest/gtest.h>

#include <cmath>
#include <protozero/pbf_writer.hpp>

namespace ingot::test {
namespace {

using Message = protozero::pbf_writer;

// The numbers are those of the fields in onnx.proto.

void write_input(Message info, const Dims& dims) {
  info.add_string(1, "x");
  Message type(info, 2), tensor(type, 1);
  tensor.add_int32(1, static_cast<int>(DType::kFloat32));
  Message shape(tensor, 2);
  for (const std::int64_t extent : dims) {
    Message axis(shape, 1);
    extent < 0 ? axis.add_string(2, "batch") : axis.add_int64(1, extent);
  }
}

void write_filters(Message tensor) {
  std::vector<float> values(8 * 8 * 3 * 3);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i)) / 6;
  for (const int extent : {8, 8, 3, 3}) tensor.add_int64(1, extent);
  tensor.add_int32(2, static_cast<int>(DType::kFloat32));
  tensor.add_packed_float(4, values.begin(), values.end());
  tensor.add_string(8, "w");
}

void write_node(Message node, const NodeText& text) {
  for (const std::string& input : text.inputs) node.add_string(1, input);
  node.add_string(2, text.output);
  node.add_string(3, text.name);
  node.add_string(4, text.op);
}

}  // namespace

std::string onnx_model(const Dims& input, const std::vector<NodeText>& nodes, const std::vector<std::string>& outputs) {
  std::string bytes;
  Message model(bytes);
  model.add_int64(1, 8);
  Message(model, 8).add_int64(2, 17);
  {
    Message graph(model, 7);
    for (const NodeText& node : nodes) write_node({graph, 1}, node);
    write_filters({graph, 5});
    write_input({graph, 11}, input);
    for (const std::string& name : outputs) Message(graph, 12).add_string(1, name);
  }
  return bytes;
}

Job::Job(const std::string& model)
    : builder(nv::createInferBuilder(logger)),
      network(builder->createNetworkV2(0)),
      config(builder->createBuilderConfig()) {
  const std::unique_ptr<nvonnxparser::IParser> parser(nvonnxparser::createParser(*network, logger));
  EXPECT_TRUE(parser->parse(model.data(), model.size())) << logger.errors;
  config->setBuilderOptimizationLevel(0);
  config->setFlag(nv::BuilderFlag::kDISABLE_TIMING_CACHE);
}

std::string Job::serialized() const {
  const std::unique_ptr<nv::IHostMemory> memory(builder->buildSerializedNetwork(*network, *config));
  return memory ? std::string(static_cast<const char*>(memory->data()), memory->size()) : "";
}

std::unique_ptr<nv::ICudaEngine> Job::engine() const {
  std::unique_ptr<nv::ICudaEngine> built(builder->buildEngineWithConfig(*network, *config));
  if (!built) throw std::runtime_error(logger.errors);
  return built;
}

BuildOptions job_options() { return {.disk_cache = false, .optimization_level = 0}; }

ApiBuffer::ApiBuffer(const Tensor& tensor) : host_(tensor.clone()) {
  if (machine_info().auto_target == "cpu") return;
  device_ = DeviceBuffer(host_.bytes());
  copy_to_device(device_.data(), host_.data(), host_.bytes(), nullptr);
  synchronize(nullptr);
}

const Tensor& ApiBuffer::read() {
  if (device_.data() == nullptr) return host_;
  copy_to_host(host_.data(), device_.data(), host_.bytes(), nullptr);
  synchronize(nullptr);
  return host_;
}

}  // namespace ingot::test
