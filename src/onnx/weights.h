#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/file.h"
#include "onnx/proto.h"

namespace ingot::onnx {

/// The type with this ONNX number. Throws, with its name, if Ingot lacks it.
DType element_type(std::int64_t number);

/// The files that the model's tensors name, as they spell them. Those of subgraphs and functions are included.
std::set<std::string> external_locations(const ModelProto& model);

/// Decodes a model's tensors. Elements that are aligned in a file stay there.
class WeightReader {
 public:
  /// `owner` keeps the model's bytes alive. External data is looked for in `folder` and below it.
  /// `model_path` may be empty.
  WeightReader(std::shared_ptr<const void> owner, std::string folder, std::string model_path)
      : owner_(std::move(owner)), folder_(std::move(folder)), model_path_(std::move(model_path)) {}

  Tensor read(const TensorProto& proto);
  /// Whether `read` widened this tensor, which may be null, from four bits an element to eight.
  bool is_four_bit(const Tensor* tensor) const { return tensor != nullptr && four_bit_.contains(tensor->data()); }
  std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  Tensor read_dense(std::string_view message);
  Tensor read_sparse(std::string_view message);
  std::shared_ptr<const MappedFile> external_file(const std::string& location);

  std::shared_ptr<const void> owner_;
  std::string folder_;
  std::string model_path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> external_files_;
  /// By message, since the body of a loop or function is imported many times.
  std::map<const char*, Tensor> decoded_;
  std::set<const void*> four_bit_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace ingot::onnx
