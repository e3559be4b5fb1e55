#include "engine/container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/checksum.h"
#include "base/file.h"
#include "engine/wire.h"

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "files are little-endian, and are mapped as they are");

// Every version keeps these fields and the closing checksum, so that any release can tell a newer file from a damaged
// one.
struct ContainerHeader {
  std::array<char, 8> magic;
  std::uint64_t version;
  std::uint64_t file_bytes;
  std::uint64_t description_bytes;
};

constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);

std::uint64_t elements_offset(const ContainerHeader& header) {
  return aligned_for_tensors(sizeof header + header.description_bytes);
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// In pieces, so that checking a mapped file does not make all of it resident.
std::uint64_t checksum_of_file(std::string_view bytes) {
  constexpr std::size_t kPieceBytes = 16 << 20;
  RunningChecksum sum;
  for (std::size_t start = 0; start < bytes.size(); start += kPieceBytes) {
    const std::string_view piece = bytes.substr(start, kPieceBytes);
    sum.add(piece);
    release_mapped_pages(piece.data(), piece.size());
  }
  return sum.value();
}

ContainerHeader checked_header(std::string_view bytes, const std::string& subject) {
  ContainerHeader header{};
  if (bytes.size() < sizeof header + kChecksumBytes) {
    throw damaged(subject, formatted("it ends after {} bytes", bytes.size()));
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.file_bytes != bytes.size()) {
    throw damaged(subject, formatted("it has {} bytes, but its header says {}", bytes.size(), header.file_bytes));
  }
  const std::uint64_t sum = checksum_of_file(bytes.substr(0, bytes.size() - kChecksumBytes));
  if (!bytes.ends_with(bytes_of(sum))) throw damaged(subject, "its checksum does not match");
  return header;
}

}  // namespace

Error damaged(const std::string& subject, const std::string& fault) {
  return error(ErrorCode::kInvalidEngine, "{} is damaged: {}", subject, fault).hint("copy it again, or build it again");
}

void write_container(const ContainerKind& kind, const Datum& contents, const ByteSink& sink) {
  const EncodedDatum encoded = encode(contents);
  ContainerHeader header{{}, static_cast<std::uint64_t>(kind.version), 0, encoded.description.size()};
  kind.magic.copy(header.magic.data(), header.magic.size());
  header.file_bytes = elements_offset(header) + encoded.element_bytes + kChecksumBytes;

  RunningChecksum sum;
  std::uint64_t written = 0;
  const auto write = [&](std::string_view bytes) {
    sum.add(bytes);
    sink(bytes);
    written += bytes.size();
  };
  const auto write_padded = [&](std::string_view bytes) {
    static constexpr std::array<char, kTensorAlignment> kZeros{};
    write(bytes);
    write({kZeros.data(), aligned_for_tensors(written) - written});
  };
  write(bytes_of(header));
  write_padded(encoded.description);
  for (const Tensor& tensor : encoded.elements) {
    write_padded({static_cast<const char*>(tensor.data()), tensor.bytes()});
    release_mapped_pages(tensor.data(), tensor.bytes());
  }
  sink(bytes_of(sum.value()));
}

bool starts_like(const ContainerKind& kind, std::string_view bytes) {
  if (bytes.size() < kind.magic.size()) return !bytes.empty() && kind.magic.starts_with(bytes);
  int differences = 0;
  for (std::size_t i = 0; i < kind.magic.size(); ++i) differences += bytes[i] != kind.magic[i] ? 1 : 0;
  return differences <= 1;
}

OpenedContainer read_container(const ContainerKind& kind, std::string_view bytes, std::shared_ptr<const void> owner,
                               const std::string& subject) {
  if (bytes.empty()) throw damaged(subject, "it is empty");
  if (!starts_like(kind, bytes)) throw error(ErrorCode::kInvalidEngine, "{} is not an Ingot {}", subject, kind.noun);
  const ContainerHeader header = checked_header(bytes, subject);
  if (header.version > static_cast<std::uint64_t>(kind.version)) {
    throw error(ErrorCode::kInvalidEngine, "{} has format version {}, and this release reads versions up to {}",
                subject, header.version, kind.version)
        .hint("use a newer Ingot, or build it again with this one");
  }
  bytes.remove_suffix(kChecksumBytes);
  if (header.version == 0 || header.description_bytes > bytes.size() || elements_offset(header) > bytes.size()) {
    throw damaged(subject, "its header contradicts itself");
  }
  try {
    return {static_cast<int>(header.version), decode(bytes.substr(sizeof header, header.description_bytes),
                                                     bytes.substr(elements_offset(header)), std::move(owner))};
  } catch (const Error& fault) {
    // The checksum held, so the likeliest cause is an operator that only a later release knows.
    throw error(ErrorCode::kInvalidEngine, "{} cannot be read: {}", subject, fault.message())
        .hint("if a newer Ingot made it, use that one, or build it again with this one");
  }
}

}  // namespace ingot
