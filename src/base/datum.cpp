#include "base/datum.h"

#include <algorithm>
#include <bit>

namespace ingot {
namespace {

std::string_view bytes_of(const Tensor& tensor) { return {static_cast<const char*>(tensor.data()), tensor.bytes()}; }

bool same_contents(const Tensor& a, const Tensor& b) {
  return a.defined() == b.defined() && a.dtype() == b.dtype() && a.dims() == b.dims() &&
         (a.data() == b.data() || bytes_of(a) == bytes_of(b));
}

std::size_t mix_hash(std::size_t seed, std::size_t value) { return std::rotl(seed ^ value, 23) * 0x9E3779B97F4A7C15U; }

std::size_t hash_items(std::size_t seed, const Datum::List& items) {
  for (const Datum& item : items) seed = mix_hash(seed, hash(item));
  return seed;
}

}  // namespace

const Datum* Datum::Record::find(std::string_view name) const {
  const auto index = static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin());
  return index < std::min(names.size(), values.size()) ? &values[index] : nullptr;
}

bool operator==(const Datum& a, const Datum& b) {
  if (a.value.index() != b.value.index()) return false;
  if (const auto* integer = std::get_if<std::int64_t>(&a.value)) return *integer == b.as<std::int64_t>();
  // By bits, so that NaN equals itself and the two zeros differ.
  if (const auto* number = std::get_if<double>(&a.value)) {
    return std::bit_cast<std::uint64_t>(*number) == std::bit_cast<std::uint64_t>(b.as<double>());
  }
  if (const auto* text = std::get_if<std::string>(&a.value)) return *text == b.as<std::string>();
  if (const auto* extent = std::get_if<Extent>(&a.value)) return *extent == b.as<Extent>();
  if (const auto* tensor = std::get_if<Tensor>(&a.value)) return same_contents(*tensor, b.as<Tensor>());
  if (const auto* graph = std::get_if<std::shared_ptr<Graph>>(&a.value))
    return *graph == b.as<std::shared_ptr<Graph>>();
  if (const auto* list = std::get_if<Datum::List>(&a.value)) return *list == b.as<Datum::List>();
  if (const auto* record = std::get_if<Datum::Record>(&a.value)) {
    return record->names == b.as<Datum::Record>().names && record->values == b.as<Datum::Record>().values;
  }
  return true;
}

std::size_t hash(const Datum& datum) {
  const std::size_t seed = mix_hash(1, datum.value.index());
  const std::hash<std::string_view> hash_bytes;
  if (const auto* integer = std::get_if<std::int64_t>(&datum.value)) return mix_hash(seed, *integer);
  if (const auto* number = std::get_if<double>(&datum.value))
    return mix_hash(seed, std::bit_cast<std::uint64_t>(*number));
  if (const auto* text = std::get_if<std::string>(&datum.value)) return mix_hash(seed, hash_bytes(*text));
  if (const auto* extent = std::get_if<Extent>(&datum.value)) return mix_hash(seed, extent->hash());
  if (const auto* tensor = std::get_if<Tensor>(&datum.value)) return mix_hash(seed, hash_bytes(bytes_of(*tensor)));
  if (const auto* list = std::get_if<Datum::List>(&datum.value)) return hash_items(seed, *list);
  if (const auto* record = std::get_if<Datum::Record>(&datum.value)) return hash_items(seed, record->values);
  return seed;
}

std::string to_string(const Datum& datum) {
  if (const auto* integer = std::get_if<std::int64_t>(&datum.value)) return formatted("{}", *integer);
  if (const auto* number = std::get_if<double>(&datum.value)) {
    const auto single = static_cast<float>(*number);
    return single == *number ? formatted("{}", single) : formatted("{}", *number);
  }
  if (const auto* text = std::get_if<std::string>(&datum.value)) return formatted("\"{}\"", *text);
  if (const auto* extent = std::get_if<Extent>(&datum.value)) return to_string(*extent);
  if (const auto* tensor = std::get_if<Tensor>(&datum.value)) return formatted("{}{}", tensor->dtype(), tensor->dims());
  if (std::holds_alternative<std::shared_ptr<Graph>>(datum.value)) return "graph";
  if (const auto* list = std::get_if<Datum::List>(&datum.value)) return formatted("{}", *list);
  if (const auto* record = std::get_if<Datum::Record>(&datum.value)) {
    std::vector<std::string> fields;
    for (std::size_t i = 0; i < record->names.size(); ++i) {
      fields.push_back(formatted("{}={}", record->names[i], record->values.at(i)));
    }
    return "{" + join(fields) + "}";
  }
  return "none";
}

}  // namespace ingot
