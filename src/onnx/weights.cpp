#include "onnx/weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>

#include "onnx/errors.h"
#include "onnx/limits.h"
#include "onnx/wire.h"

namespace ingot::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores elements little-endian");

constexpr std::int64_t kUint4 = 21;
constexpr std::int64_t kInt4 = 22;
/// A sparse tensor is made dense, so a few bytes of it could otherwise ask for any amount of memory.
constexpr std::int64_t kMaxSparseElements = std::int64_t{1} << 28;

struct TensorHeader {
  Dims dims;
  std::int64_t type = 0;
  std::optional<std::string_view> raw;
  bool external = false;
  std::string location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;
};

std::uint64_t parse_byte_count(std::string_view key, std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size()) {
    throw invalid("its external data has the {} '{}', which is not a number of bytes", key, text);
  }
  return value;
}

void read_external_entry(std::string_view message, TensorHeader& header) {
  std::string_view key, value;
  for (WireReader reader(message); reader.next();) {
    std::string_view& text = reader.field() == 1 ? key : value;
    text = reader.bytes();
  }
  if (key == "location") header.location = value;
  if (key == "offset") header.offset = parse_byte_count(key, value);
  if (key == "length") header.length = parse_byte_count(key, value);
}

void append_axis(Dims& dims, std::int64_t size) {
  if (dims.size() == kMaxRank) throw unsupported("its rank passes the limit of {}", kMaxRank);
  dims.push_back(size);
}

std::int64_t checked_element_count(const Dims& dims) {
  std::int64_t product = 1;
  for (const std::int64_t size : dims) {
    if (size < 0) throw invalid("its shape {} has a negative extent", dims);
    if (__builtin_mul_overflow(product, std::max<std::int64_t>(size, 1), &product) || product > kMaxElements) {
      throw invalid("its shape {} passes the limit of 2^48 elements", dims);
    }
  }
  return element_count(dims);
}

TensorHeader read_header(std::string_view message) {
  TensorHeader header;
  for (WireReader reader(message); reader.next();) {
    // clang-format off
    switch (reader.field()) {
      case 1: reader.integers([&](std::int64_t size) { append_axis(header.dims, size); }); break;
      case 2: header.type = reader.integer(); break;
      case 9: header.raw = reader.bytes(); break;
      case 13: read_external_entry(reader.bytes(), header); break;
      case 14: header.external = reader.integer() == 1; break;
      default: reader.skip();
    }
    // clang-format on
  }
  return header;
}

/// Elements from the typed lists (float_data, int32_data, ...), in the form that raw_data would have.
std::string read_listed_elements(std::string_view message, DType dtype) {
  std::string bytes;
  const auto append = [&](auto value) { bytes.append(reinterpret_cast<const char*>(&value), size_of(dtype)); };
  for (WireReader reader(message); reader.next();) {
    const std::uint32_t field = reader.field();
    if (field == 4 && dtype == DType::kFloat32) {
      reader.reals<float>(append);
    } else if (field == 10 && dtype == DType::kFloat64) {
      reader.reals<double>(append);
    } else if ((field == 5 || field == 7 || field == 11) && dtype != DType::kFloat32 && dtype != DType::kFloat64) {
      reader.integers(append);
    } else {
      reader.skip();
    }
  }
  return bytes;
}

Tensor unpack_nibbles(std::string_view bytes, DType dtype, const Dims& dims) {
  Tensor tensor(dtype, dims);
  const std::span<std::int8_t> elements = tensor.as<std::int8_t>();
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const int nibble = (static_cast<unsigned char>(bytes[i / 2]) >> (i % 2 * 4)) & 15;
    elements[i] = static_cast<std::int8_t>(dtype == DType::kInt8 && nibble >= 8 ? nibble - 16 : nibble);
  }
  return tensor;
}

/// With links resolved, or empty if there is no such file.
std::string real_path(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> resolved(realpath(path.c_str(), nullptr), &std::free);
  return resolved ? resolved.get() : "";
}

void add_locations(const TensorProto& tensor, std::set<std::string>& locations) {
  if (!tensor.sparse) {
    const TensorHeader header = read_header(tensor.message);
    if (header.external) locations.insert(header.location);
    return;
  }
  for (WireReader reader(tensor.message); reader.next();) {
    if (reader.field() == 1 || reader.field() == 2) {
      add_locations(TensorProto{.message = reader.bytes()}, locations);
    } else {
      reader.skip();
    }
  }
}

void add_locations(const GraphProto& graph, std::set<std::string>& locations);

void add_locations(const AttributeProto& attribute, std::set<std::string>& locations) {
  attribute.graph ? add_locations(*attribute.graph, locations) : add_locations(attribute.tensor(), locations);
}

/// A damaged part names no file. The importer reports the damage, if the model needs that part.
template <class Part>
void add_locations(const std::vector<Part>& parts, std::set<std::string>& locations) {
  for (const Part& part : parts) {
    try {
      add_locations(part, locations);
    } catch (const std::exception&) {
      continue;
    }
  }
}

void add_locations(const GraphProto& graph, std::set<std::string>& locations) {
  add_locations(graph.initializers, locations);
  for (const NodeProto& node : graph.nodes) add_locations(node.attributes, locations);
}

}  // namespace

std::set<std::string> external_locations(const ModelProto& model) {
  std::set<std::string> locations;
  add_locations(model.graph, locations);
  for (const FunctionProto& function : model.functions) {
    add_locations(function.body, locations);
    add_locations(function.default_attributes, locations);
  }
  return locations;
}

DType element_type(std::int64_t number) {
  if ((number >= 1 && number <= 13 && number != 8) || number == 16) return static_cast<DType>(number);
  static constexpr std::array<std::string_view, 15> kNamesFrom14 = {
      "complex64",  "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz",
      "float8e5m2", "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",
      "float8e8m0", "uint2",          "int2",     "float6e2m3",   "float6e3m2"};
  if (number != 8 && (number < 14 || number >= 14 + std::ssize(kNamesFrom14))) {
    throw invalid("{} is not the number of an element type", number);
  }
  throw unsupported("the element type {} is not supported", number == 8 ? "string" : kNamesFrom14.at(number - 14));
}

Tensor WeightReader::read(const TensorProto& proto) {
  if (const auto found = decoded_.find(proto.message.data()); found != decoded_.end()) return found->second;
  try {
    Tensor tensor = proto.sparse ? read_sparse(proto.message) : read_dense(proto.message);
    bytes_read_ += tensor.bytes();
    return decoded_[proto.message.data()] = tensor;
  } catch (const protozero::exception&) {
    throw invalid("tensor '{}' is damaged and cannot be parsed", proto.name);
  } catch (const Error& cause) {
    if (cause.code() == ErrorCode::kFile) throw;  // Every tensor in that file has the same fault, which is said once.
    throw error(cause.code(), "tensor '{}': {}", proto.name, cause.what());
  }
}

Tensor WeightReader::read_dense(std::string_view message) {
  const TensorHeader header = read_header(message);
  // Four-bit weights are widened, which loses nothing: only DequantizeLinear and Cast compute with them.
  const bool nibbles = header.type == kInt4 || header.type == kUint4;
  const DType dtype = !nibbles ? element_type(header.type) : header.type == kInt4 ? DType::kInt8 : DType::kUint8;
  const std::uint64_t count = checked_element_count(header.dims);
  const std::uint64_t needed = nibbles ? (count + 1) / 2 : count * size_of(dtype);

  std::shared_ptr<const void> owner;
  std::string listed;
  std::string_view bytes;
  if (header.external) {
    const auto file = external_file(header.location);
    const std::uint64_t length = header.length.value_or(needed);
    if (header.offset > file->bytes().size() || length > file->bytes().size() - header.offset) {
      throw invalid("it needs {} bytes at offset {} of '{}', which has only {}", length, header.offset, header.location,
                    file->bytes().size())
          .hint("copy or download the external data again");
    }
    bytes = file->bytes().substr(header.offset, length);
    owner = file;
  } else if (header.raw) {
    bytes = *header.raw;
    owner = owner_;
  } else {
    listed = read_listed_elements(message, dtype);
    bytes = listed;
  }
  if (bytes.size() != needed) {
    throw invalid("it holds {} bytes, but {}{} needs {}", bytes.size(), dtype, header.dims, needed);
  }

  if (needed == 0) return {dtype, header.dims};
  if (nibbles) {
    Tensor widened = unpack_nibbles(bytes, dtype, header.dims);
    four_bit_.insert(widened.data());
    return widened;
  }
  if (owner && dtype != DType::kBool && reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(dtype) == 0) {
    return Tensor::borrow(dtype, header.dims, bytes.data(), std::move(owner));
  }
  Tensor tensor(dtype, header.dims);
  std::memcpy(tensor.data(), bytes.data(), needed);
  release_mapped_pages(bytes.data(), needed);
  if (dtype == DType::kBool) {
    for (std::uint8_t& flag : tensor.as<std::uint8_t>()) flag = flag != 0 ? 1 : 0;
  }
  return tensor;
}

Tensor WeightReader::read_sparse(std::string_view message) {
  Tensor values, indices;
  Dims dims;
  for (WireReader reader(message); reader.next();) {
    // clang-format off
    switch (reader.field()) {
      case 1: values = read_dense(reader.bytes()); break;
      case 2: indices = read_dense(reader.bytes()); break;
      case 3: reader.integers([&](std::int64_t size) { append_axis(dims, size); }); break;
      default: reader.skip();
    }
    // clang-format on
  }
  const std::int64_t count = checked_element_count(dims);
  if (count > kMaxSparseElements) {
    throw unsupported("its shape {} passes the limit of 2^28 elements for a sparse tensor", dims);
  }
  const Dims indexed = indices.rank() == 2 ? dims : Dims{count};
  if (!values.defined() || !indices.defined() || indices.size() != values.size() * std::ssize(indexed)) {
    throw invalid("its values and indices do not match");
  }

  Tensor dense = Tensor::zeros(values.dtype(), dims);
  const std::int64_t width = size_of(values.dtype());
  std::int64_t next_index = 0;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::int64_t offset = 0;
    for (const std::int64_t size : indexed) {
      const std::int64_t index = indices.integer_at(next_index++);
      if (index < 0 || index >= size) throw invalid("index {} is outside {}", index, dims);
      offset = offset * size + index;
    }
    std::memcpy(static_cast<char*>(dense.data()) + offset * width, static_cast<const char*>(values.data()) + i * width,
                width);
  }
  return dense;
}

std::shared_ptr<const MappedFile> WeightReader::external_file(const std::string& location) {
  if (const auto found = external_files_.find(location); found != external_files_.end()) return found->second;
  if (folder_.empty()) {
    throw error(ErrorCode::kInvalidArgument, "its data is in the file '{}', but the model came with no folder",
                location);
  }
  const auto outside = [&] {
    return invalid("its external data '{}' is outside the model's folder", location)
        .hint("keep the data beside the model as a file, not as a link to another folder");
  };
  if (location.starts_with('/') || ("/" + location + "/").find("/../") != std::string::npos) throw outside();

  const std::string path = real_path(folder_ + "/" + location);
  if (path.empty() || location.empty()) {
    throw error(ErrorCode::kFile, "the model's external data '{}' is missing from '{}'", location, folder_)
        .hint("copy that file along with the model");
  }
  const std::string folder = real_path(folder_);
  // In a download cache, the model and its data are both links into one other folder.
  const std::string model = real_path(model_path_);
  const bool beside_model = !model.empty() && path.starts_with(model.substr(0, model.rfind('/') + 1));
  if (!beside_model && !path.starts_with(folder.ends_with('/') ? folder : folder + "/")) throw outside();
  return external_files_[location] = MappedFile::open(path);
}

}  // namespace ingot::onnx
