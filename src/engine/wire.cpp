#include "engine/wire.h"

#include <map>
#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_message.hpp>

#include "engine/stored_graph.h"

namespace ingot {
namespace {

// These numbers are the file format. Never change or reuse one.
enum class DocumentField : protozero::pbf_tag_type { kLayout = 1, kExtent = 2, kRoot = 3 };
enum class LayoutField : protozero::pbf_tag_type { kName = 1 };
enum class TensorField : protozero::pbf_tag_type { kType = 1, kExtent = 2, kOffset = 3 };
enum class ItemField : protozero::pbf_tag_type {
  kNothing = 1,
  kInteger = 2,
  kNumber = 3,
  kText = 4,
  kConstantExtent = 5,
  kExtent = 6,
  kTensor = 7,
  kGraph = 8,
  kList = 9,
  kRecord = 10,
};

using ItemWriter = protozero::pbf_builder<ItemField>;
using ItemReader = protozero::pbf_message<ItemField>;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

constexpr int kMaxItemDepth = 1024;
constexpr std::size_t kMaxStoredRank = 64;
constexpr std::size_t kMaxFieldNameLength = 64;

// A datum is one field of a sequence of items, and the field's number is its type. Records name their fields by a
// layout, and symbolic extents are stored by number, since a graph repeats a few of each thousands of times.
class WireEncoder {
 public:
  EncodedDatum finish(const Datum& root) && {
    std::string items;
    ItemWriter writer(items);
    write(writer, root);
    document_.add_message(DocumentField::kRoot, items);
    return std::move(result_);
  }

 private:
  void write(ItemWriter& out, const Datum& datum) {
    std::visit([&](const auto& value) { put(out, value); }, datum.value);
  }

  static void put(ItemWriter& out, std::monostate) { out.add_bool(ItemField::kNothing, false); }
  static void put(ItemWriter& out, std::int64_t value) { out.add_sint64(ItemField::kInteger, value); }
  static void put(ItemWriter& out, double value) { out.add_double(ItemField::kNumber, value); }
  static void put(ItemWriter& out, const std::string& value) { out.add_bytes(ItemField::kText, value); }

  void put(ItemWriter& out, const Extent& extent) {
    if (extent.is_constant()) return out.add_sint64(ItemField::kConstantExtent, extent.constant());
    const auto [entry, added] = extents_.try_emplace(extent.serialize(), extents_.size());
    if (added) document_.add_string(DocumentField::kExtent, entry->first);
    out.add_uint64(ItemField::kExtent, entry->second);
  }

  void put(ItemWriter& out, const Tensor& tensor) {
    std::string message;
    protozero::pbf_builder<TensorField> writer(message);
    if (tensor.defined()) {
      writer.add_uint32(TensorField::kType, static_cast<std::uint32_t>(tensor.dtype()));
      for (const std::int64_t extent : tensor.dims()) writer.add_int64(TensorField::kExtent, extent);
      if (tensor.bytes() > 0) writer.add_uint64(TensorField::kOffset, offset_of(tensor));
    }
    out.add_message(ItemField::kTensor, message);
  }

  void put(ItemWriter& out, const std::shared_ptr<Graph>& graph) {
    ItemWriter nested(out, ItemField::kGraph);
    if (!graph) return write(nested, {});
    const GraphRecord pieces(*graph);
    const Datum::Record& head = pieces.without_nodes();
    ItemWriter record(nested, ItemField::kRecord);
    put(record, layout_of(head.names));
    for (std::size_t i = 0; i + 1 < head.values.size(); ++i) write(record, head.values[i]);
    if (graph->nodes().empty()) return write(record, head.values.back());
    ItemWriter nodes(record, ItemField::kList);
    for (const Node& node : graph->nodes()) write(nodes, pieces.node(node));
  }

  void put(ItemWriter& out, const Datum::List& list) {
    if (list.empty()) return out.add_message(ItemField::kList, std::string());  // A nested writer would drop it.
    ItemWriter nested(out, ItemField::kList);
    for (const Datum& item : list) write(nested, item);
  }

  void put(ItemWriter& out, const Datum::Record& record) {
    ItemWriter nested(out, ItemField::kRecord);
    put(nested, layout_of(record.names));
    for (const Datum& item : record.values) write(nested, item);
  }

  std::int64_t layout_of(const std::vector<std::string>& names) {
    const auto [entry, added] = layouts_.try_emplace(names, std::ssize(layouts_));
    if (added) {
      std::string layout;
      protozero::pbf_builder<LayoutField> writer(layout);
      for (const std::string& name : names) {
        ensure(name.size() <= kMaxFieldNameLength, "the name of a stored field is short");
        writer.add_string(LayoutField::kName, name);
      }
      document_.add_message(DocumentField::kLayout, layout);
    }
    return entry->second;
  }

  std::uint64_t offset_of(const Tensor& tensor) {
    const auto [entry, added] = offsets_.try_emplace({tensor.data(), tensor.bytes()}, result_.element_bytes);
    if (added) {
      result_.elements.push_back(tensor);
      result_.element_bytes += aligned_for_tensors(tensor.bytes());
    }
    return entry->second;
  }

  EncodedDatum result_;
  protozero::pbf_builder<DocumentField> document_{result_.description};
  std::map<std::vector<std::string>, std::int64_t> layouts_;
  std::map<std::string, std::size_t> extents_;
  std::map<std::pair<const void*, std::size_t>, std::uint64_t> offsets_;
};

void require_wire(bool holds, const char* fault) {
  if (!holds) throw Error(ErrorCode::kInvalidEngine, fault);
}

class WireDecoder {
 public:
  WireDecoder(std::string_view elements, std::shared_ptr<const void> owner)
      : elements_(elements), owner_(std::move(owner)) {}

  Datum read_document(std::string_view description) {
    protozero::pbf_message<DocumentField> document(description.data(), description.size());
    while (document.next()) {
      switch (document.tag_and_type()) {
        case tag_and_type(DocumentField::kLayout, pbf_wire_type::length_delimited):
          layouts_.push_back(read_layout(document.get_view()));
          break;
        case tag_and_type(DocumentField::kExtent, pbf_wire_type::length_delimited):
          extents_.push_back(Extent::parse(document.get_string()));
          break;
        case tag_and_type(DocumentField::kRoot, pbf_wire_type::length_delimited):
          return read_only_item(document.get_view(), 0);
        default:
          document.skip();
      }
    }
    throw Error(ErrorCode::kInvalidEngine, "the description is empty");
  }

 private:
  static std::vector<std::string> read_layout(protozero::data_view bytes) {
    std::vector<std::string> names;
    for (protozero::pbf_message<LayoutField> in(bytes); in.next(LayoutField::kName, pbf_wire_type::length_delimited);) {
      names.push_back(in.get_string());
      require_wire(names.back().size() <= kMaxFieldNameLength, "a field's name is too long");
    }
    return names;
  }

  Datum::List read_items(protozero::data_view bytes, int depth) {
    require_wire(depth < kMaxItemDepth, "the description is nested too deeply");
    Datum::List items;
    for (ItemReader in(bytes); in.next();) items.push_back(read_item(in, depth + 1));
    return items;
  }

  Datum read_only_item(protozero::data_view bytes, int depth) {
    Datum::List items = read_items(bytes, depth);
    require_wire(items.size() == 1, "a single item is missing or repeated");
    return std::move(items.front());
  }

  Datum read_item(ItemReader& in, int depth) {
    switch (in.tag_and_type()) {
      case tag_and_type(ItemField::kNothing, pbf_wire_type::varint):
        in.skip();
        return {};
      case tag_and_type(ItemField::kInteger, pbf_wire_type::varint):
        return {in.get_sint64()};
      case tag_and_type(ItemField::kNumber, pbf_wire_type::fixed64):
        return {in.get_double()};
      case tag_and_type(ItemField::kText, pbf_wire_type::length_delimited):
        return {in.get_bytes()};
      case tag_and_type(ItemField::kConstantExtent, pbf_wire_type::varint):
        return {Extent(in.get_sint64())};
      case tag_and_type(ItemField::kExtent, pbf_wire_type::varint):
        return {extent_at(in.get_uint64())};
      case tag_and_type(ItemField::kTensor, pbf_wire_type::length_delimited):
        return {read_tensor(in.get_view())};
      case tag_and_type(ItemField::kGraph, pbf_wire_type::length_delimited):
        return {read_graph(read_only_item(in.get_view(), depth))};
      case tag_and_type(ItemField::kList, pbf_wire_type::length_delimited):
        return {read_items(in.get_view(), depth)};
      case tag_and_type(ItemField::kRecord, pbf_wire_type::length_delimited):
        return {read_record(read_items(in.get_view(), depth))};
      default:
        throw Error(ErrorCode::kInvalidEngine, "an item has an unknown type");
    }
  }

  const Extent& extent_at(std::uint64_t index) const {
    require_wire(index < extents_.size(), "an extent is missing");
    return extents_[index];
  }

  static std::shared_ptr<Graph> read_graph(const Datum& stored) {
    if (std::holds_alternative<std::monostate>(stored.value)) return nullptr;
    return std::make_shared<Graph>(graph_from_datum(stored));
  }

  Datum::Record read_record(Datum::List items) const {
    require_wire(!items.empty(), "a record has no layout");
    const auto layout = static_cast<std::uint64_t>(items.front().as<std::int64_t>());
    items.erase(items.begin());
    require_wire(layout < layouts_.size() && layouts_[layout].size() == items.size(), "a record has the wrong layout");
    return {layouts_[layout], std::move(items)};
  }

  Tensor read_tensor(protozero::data_view bytes) const {
    if (bytes.empty()) return {};
    DType dtype{};
    Dims dims;
    std::uint64_t offset = 0;
    for (protozero::pbf_message<TensorField> in(bytes); in.next();) {
      require_wire(in.wire_type() == pbf_wire_type::varint && dims.size() <= kMaxStoredRank, "a tensor is malformed");
      const TensorField field = in.tag();
      const std::uint64_t number = in.get_uint64();
      if (field == TensorField::kType) dtype = static_cast<DType>(number);
      if (field == TensorField::kExtent) dims.push_back(static_cast<std::int64_t>(number));
      if (field == TensorField::kOffset) offset = number;
    }
    require_known(dtype);
    const auto count = static_cast<std::uint64_t>(element_count(dims));
    require_wire(offset % kTensorAlignment == 0 && offset <= elements_.size() &&
                     count <= (elements_.size() - offset) / size_of(dtype),
                 "a tensor lies outside the file");
    return count == 0 ? Tensor(dtype, dims) : Tensor::borrow(dtype, dims, elements_.data() + offset, owner_);
  }

  std::string_view elements_;
  std::shared_ptr<const void> owner_;
  std::vector<std::vector<std::string>> layouts_;
  std::vector<Extent> extents_;
};

}  // namespace

EncodedDatum encode(const Datum& datum) { return WireEncoder().finish(datum); }

Datum decode(std::string_view description, std::string_view elements, std::shared_ptr<const void> owner) {
  try {
    return WireDecoder(elements, std::move(owner)).read_document(description);
  } catch (const protozero::exception&) {
    throw Error(ErrorCode::kInvalidEngine, "the description is malformed");
  }
}

}  // namespace ingot
