#pragma once

#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace ingot::onnx {

/// Walks the fields of a message. Unlike protozero's own reader, it throws when a field has the wrong wire type.
class WireReader {
 public:
  explicit WireReader(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  std::uint32_t field() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  std::int64_t integer() {
    expect(protozero::pbf_wire_type::varint);
    return reader_.get_int64();
  }
  std::string_view bytes() {
    expect(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }

  /// Calls `take` with each element of a repeated field, packed or not.
  template <class Take>
  void integers(Take take) {
    if (!is_packed()) return take(integer());
    for (const std::int64_t value : reader_.get_packed_int64()) take(value);
  }
  template <class Real, class Take>
  void reals(Take take) {
    if (is_packed()) {
      const std::string_view packed = bytes();
      if (packed.size() % sizeof(Real) != 0) throw protozero::invalid_length_exception();
      for (std::size_t offset = 0; offset < packed.size(); offset += sizeof(Real)) {
        Real value;
        std::memcpy(&value, packed.data() + offset, sizeof(Real));
        take(value);
      }
    } else if constexpr (sizeof(Real) == 4) {
      expect(protozero::pbf_wire_type::fixed32);
      take(reader_.get_float());
    } else {
      expect(protozero::pbf_wire_type::fixed64);
      take(reader_.get_double());
    }
  }

 private:
  bool is_packed() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }
  void expect(protozero::pbf_wire_type type) const {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  }

  protozero::pbf_reader reader_;
};

}  // namespace ingot::onnx
