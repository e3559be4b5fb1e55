#include "onnx/proto.h"

#include <set>

#include "onnx/errors.h"
#include "onnx/limits.h"
#include "onnx/wire.h"

namespace ingot::onnx {
namespace {

using AttributeType = AttributeProto::Type;

std::string_view standard_as_empty(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// The last occurrence of a length-delimited field.
std::string_view bytes_field(std::string_view message, std::uint32_t field) {
  std::string_view found;
  for (WireReader reader(message); reader.next();) {
    if (reader.field() == field) {
      found = reader.bytes();
    } else {
      reader.skip();
    }
  }
  return found;
}

TensorProto tensor_proto(std::string_view message, bool sparse) {
  return {bytes_field(sparse ? bytes_field(message, 1) : message, 8), message, sparse};
}

// clang-format off
class ModelParser {
 public:
  std::optional<ModelProto> model(std::string_view message) {
    ModelProto model;
    bool has_graph = false;
    std::string_view producer, version;
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 2: producer = reader.bytes(); break;
        case 3: version = reader.bytes(); break;
        case 7: model.graph = graph(reader.bytes(), 0); has_graph = true; break;
        case 8: opset(reader.bytes(), model.opsets); break;
        case 25: append(model.functions, function(reader.bytes())); break;
        default: reader.skip();
      }
    }
    if (!has_graph) return std::nullopt;
    model.producer = version.empty() ? std::string(producer) : formatted("{} {}", producer, version);
    return model;
  }

  void declared_types(std::string_view graph, std::vector<ValueInfoProto>& infos) {
    for (WireReader reader(graph); reader.next();) {
      if (reader.field() == 12 || reader.field() == 13) append(infos, value_info(reader.bytes()));
      else reader.skip();
    }
  }

 private:
  /// Large entries count as several, so that the limit bounds memory.
  void count(std::size_t bytes) {
    entries_ += 1 + bytes / 64;
    if (entries_ > kMaxEntries) {
      throw unsupported("the model passes the limit of {} names and attributes", kMaxEntries);
    }
  }

  template <class T>
  void append(std::vector<T>& list, T entry) {
    count(sizeof(T));
    list.push_back(std::move(entry));
  }

  void opset(std::string_view message, Opsets& opsets) {
    std::string_view domain;
    std::int64_t version = 0;
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 1: domain = reader.bytes(); break;
        case 2: version = reader.integer(); break;
        default: reader.skip();
      }
    }
    count(64);
    opsets[standard_as_empty(domain)] = version;
  }

  FunctionProto function(std::string_view message) {
    FunctionProto function;
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 1: function.name = reader.bytes(); break;
        case 4: append(function.body.inputs, {.name = reader.bytes()}); break;
        case 5: append(function.body.outputs, {.name = reader.bytes()}); break;
        case 7: append(function.body.nodes, node(reader.bytes(), 0)); break;
        case 9: opset(reader.bytes(), function.opsets); break;
        case 10: function.domain = standard_as_empty(reader.bytes()); break;
        case 11: append(function.default_attributes, attribute(reader.bytes(), 0)); break;
        case 13: function.overload = reader.bytes(); break;
        default: reader.skip();
      }
    }
    return function;
  }

  GraphProto graph(std::string_view message, int depth) {
    if (depth > kMaxNesting) {
      throw unsupported("subgraphs are nested past the limit of {} levels", kMaxNesting);
    }
    count(sizeof(GraphProto));
    GraphProto graph{.message = message};
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 1: append(graph.nodes, node(reader.bytes(), depth)); break;
        case 5: append(graph.initializers, tensor_proto(reader.bytes(), false)); break;
        case 11: append(graph.inputs, value_info(reader.bytes())); break;
        case 12: append(graph.outputs, value_info(reader.bytes())); break;
        case 15: append(graph.initializers, tensor_proto(reader.bytes(), true)); break;
        default: reader.skip();
      }
    }
    return graph;
  }

  NodeProto node(std::string_view message, int depth) {
    if (++nodes_ > kMaxNodes) throw unsupported("the model passes the limit of {} nodes", kMaxNodes);
    NodeProto node;
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 1: append(node.inputs, reader.bytes()); break;
        case 2: append(node.outputs, reader.bytes()); break;
        case 3: node.name = reader.bytes(); break;
        case 4: node.op_type = reader.bytes(); break;
        case 5: append(node.attributes, attribute(reader.bytes(), depth)); break;
        case 7: node.domain = standard_as_empty(reader.bytes()); break;
        case 8: node.overload = reader.bytes(); break;
        default: reader.skip();
      }
    }
    return node;
  }

  AttributeProto attribute(std::string_view message, int depth) {
    AttributeProto attribute{.message = message};
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 1: attribute.name = reader.bytes(); break;
        case 6: attribute.graph = std::make_shared<GraphProto>(graph(reader.bytes(), depth + 1)); break;
        case 20: attribute.type = static_cast<AttributeType>(reader.integer()); break;
        case 21: attribute.reference = reader.bytes(); break;
        default: reader.skip();
      }
    }
    return attribute;
  }

  ValueInfoProto value_info(std::string_view message) {
    ValueInfoProto info{.name = bytes_field(message, 1)};
    for (WireReader reader(bytes_field(message, 2)); reader.next();) {
      const std::uint32_t field = reader.field();
      const std::string_view contents = reader.bytes();
      switch (field) {
        case 1: tensor_type(contents, info); break;
        case 4: info.container = "sequence"; break;
        case 5: info.container = "map"; break;
        case 8: info.container = "sparse tensor"; break;
        case 9: info.container = "optional"; break;
        default: break;
      }
    }
    return info;
  }

  void tensor_type(std::string_view message, ValueInfoProto& info) {
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 1: info.element_type = reader.integer(); break;
        case 2:
          info.axes.emplace();
          for (WireReader axes(reader.bytes()); axes.next();) append(*info.axes, axis(axes.bytes()));
          break;
        default: reader.skip();
      }
    }
  }

  static ValueInfoProto::Axis axis(std::string_view message) {
    ValueInfoProto::Axis axis;
    for (WireReader reader(message); reader.next();) {
      switch (reader.field()) {
        case 1: axis.size = reader.integer(); break;
        case 2: axis.symbol = reader.bytes(); break;
        default: reader.skip();
      }
    }
    return axis;
  }

  std::size_t entries_ = 0;
  std::size_t nodes_ = 0;
};
// clang-format on

/// Names the files that are most often given in place of a model.
void reject_other_formats(std::string_view bytes, const std::string& label) {
  const auto not_onnx = [&](std::string_view what) { return invalid("{} is {}, not an ONNX model", label, what); };
  if (bytes.empty()) throw not_onnx("empty").hint("export or download the model again");
  if (bytes.starts_with("version https://git-lfs")) {
    throw not_onnx("a Git LFS pointer").hint("run `git lfs pull` in its repository to fetch the model");
  }
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\x80\2")) {
    throw not_onnx("a zip archive or a PyTorch checkpoint").hint("unpack it, or export it with torch.onnx.export");
  }
  if (bytes.starts_with("\x1f\x8b")) throw not_onnx("a gzip archive").hint("unpack it first");
  if (bytes.starts_with("ftrt") || bytes.starts_with("ptrt")) {
    throw not_onnx("a TensorRT engine").hint("give the ONNX model that it was built from");
  }
  if (bytes.starts_with("<")) throw not_onnx("a web page").hint("download the file itself, not the page that shows it");
}

}  // namespace

ModelProto parse_model(std::string_view bytes, const std::string& label) {
  reject_other_formats(bytes, label);
  // Every exporter writes ir_version, field 1, first.
  const bool starts_as_onnx = bytes.front() == '\x08';
  try {
    std::optional<ModelProto> model = ModelParser().model(bytes);
    // The opsets follow the graph, so a file that is cut between two fields lacks them.
    if (model && !model->opsets.empty()) return std::move(*model);
    if (starts_as_onnx) {
      throw invalid("{} is truncated or incomplete: it has no {}", label, model ? "opset" : "graph")
          .hint("export or download the model again");
    }
  } catch (const protozero::end_of_buffer_exception&) {
    if (starts_as_onnx) {
      throw invalid("{} is truncated: it ends after {} bytes, in the middle of the model", label, bytes.size())
          .hint("export or download the model again");
    }
  } catch (const protozero::exception&) {
    if (starts_as_onnx) {
      throw invalid("{} is damaged: it starts as an ONNX model but cannot be parsed", label)
          .hint("export or download the model again");
    }
  }
  throw invalid("{} is not an ONNX model", label)
      .hint("export the model to ONNX first, for example with torch.onnx.export");
}

Dims AttributeProto::integers() const {
  Dims values;
  for (WireReader reader(message); reader.next();) {
    if (reader.field() == (type == Type::kInt ? 3 : 8)) {
      reader.integers([&](std::int64_t value) { values.push_back(value); });
    } else {
      reader.skip();
    }
  }
  if (type == Type::kInt) values.resize(1);  // A writer may leave a zero out.
  return values;
}

std::vector<float> AttributeProto::reals() const {
  std::vector<float> values;
  for (WireReader reader(message); reader.next();) {
    if (reader.field() == (type == Type::kFloat ? 2 : 7)) {
      reader.reals<float>([&](float value) { values.push_back(value); });
    } else {
      reader.skip();
    }
  }
  if (type == Type::kFloat) values.resize(1);
  return values;
}

std::vector<std::string> AttributeProto::strings() const {
  std::vector<std::string> values;
  for (WireReader reader(message); reader.next();) {
    if (reader.field() == (type == Type::kString ? 4 : 9)) {
      values.emplace_back(reader.bytes());
    } else {
      reader.skip();
    }
  }
  if (type == Type::kString) values.resize(1);
  return values;
}

TensorProto AttributeProto::tensor() const {
  const bool sparse = type == Type::kSparseTensor;
  return tensor_proto(bytes_field(message, sparse ? 22 : 5), sparse);
}

std::vector<ValueInfoProto> declared_types(const GraphProto& graph) {
  std::vector<ValueInfoProto> infos;
  try {
    ModelParser().declared_types(graph.message, infos);
  } catch (const std::exception&) {
    return infos;  // They only refine a report, so damage among them is no further blocker.
  }
  return infos;
}

std::vector<const ValueInfoProto*> fed_inputs(const GraphProto& graph) {
  std::set<std::string_view> weights;
  for (const TensorProto& initializer : graph.initializers) weights.insert(initializer.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!weights.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

const FunctionProto* find_function(const ModelProto& model, const NodeProto& node) {
  for (const FunctionProto& function : model.functions) {
    if (function.name == node.op_type && function.domain == node.domain && function.overload == node.overload) {
      return &function;
    }
  }
  return nullptr;
}

}  // namespace ingot::onnx
