#include "common/numpy.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "common/text.h"

namespace ingot::tools {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr std::size_t kZipBlockBytes = 1 << 26;  // minizip counts a block in 32 bits.

// The ml_dtypes package saves bfloat16 as two opaque bytes.
constexpr std::array<std::pair<std::string_view, DType>, 13> kNumpyTypes{{{"f2", DType::kFloat16},
                                                                          {"f4", DType::kFloat32},
                                                                          {"f8", DType::kFloat64},
                                                                          {"i1", DType::kInt8},
                                                                          {"i2", DType::kInt16},
                                                                          {"i4", DType::kInt32},
                                                                          {"i8", DType::kInt64},
                                                                          {"u1", DType::kUint8},
                                                                          {"u2", DType::kUint16},
                                                                          {"u4", DType::kUint32},
                                                                          {"u8", DType::kUint64},
                                                                          {"b1", DType::kBool},
                                                                          {"V2", DType::kBfloat16}}};

struct NpyHeader {
  DType dtype = DType::kFloat32;
  Dims dims;
  bool big_endian = false;
  bool fortran_order = false;
};

/// The text after `'key':` in the header, which is a Python dictionary.
std::string_view npy_field(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw bad_argument("the array's header has no '{}'", key);
  return trimmed(header.substr(colon + 1));
}

NpyHeader parse_npy_header(std::string_view text) {
  NpyHeader header;
  header.fortran_order = npy_field(text, "fortran_order").starts_with("True");

  std::string_view type = npy_field(text, "descr");
  type = type.starts_with('\'') || type.starts_with('"') ? type.substr(1, type.find(type[0], 1) - 1) : "a record";
  header.big_endian = type.starts_with('>');
  const std::string_view code = type.substr(std::min(type.find_first_not_of("<>|="), type.size()));
  const auto known = std::ranges::find(kNumpyTypes, code, [](auto entry) { return entry.first; });
  if (known == kNumpyTypes.end()) {
    throw bad_argument("the array's type, '{}', is neither a real number nor a boolean", type)
        .hint("save a plain array, such as numpy.asarray(x, numpy.float32); pickled objects are never loaded");
  }
  header.dtype = known->second;

  const std::string_view shape = npy_field(text, "shape");
  const std::size_t end = shape.find(')');
  if (!shape.starts_with('(') || end == std::string_view::npos) throw bad_argument("the array's shape is damaged");
  for (const std::string& extent : split(shape.substr(1, end - 1), ',')) {
    if (!trimmed(extent).empty()) header.dims.push_back(parse_integer(extent));
  }
  return header;
}

void gather_fortran_order(const char* source, Tensor& tensor) {
  const Dims& dims = tensor.dims();
  const int element_bytes = size_of(tensor.dtype());
  Dims strides(dims.size(), element_bytes), index(dims.size(), 0);
  for (std::size_t axis = 1; axis < dims.size(); ++axis) strides[axis] = strides[axis - 1] * dims[axis - 1];
  auto* target = static_cast<char*>(tensor.data());
  for (std::int64_t i = 0, offset = 0; i < tensor.size(); ++i, target += element_bytes) {
    std::memcpy(target, source + offset, element_bytes);
    for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++index[axis] < dims[axis]) break;
      offset -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
}

std::string npy_header_of(const Tensor& tensor) {
  std::string shape;
  for (const std::int64_t extent : tensor.dims()) shape += fmt::format("{}, ", extent);
  const auto type = std::ranges::find(kNumpyTypes, tensor.dtype(), [](auto entry) { return entry.second; });
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type->first, shape);
  text.append(63 - (10 + text.size()) % 64, ' ') += '\n';  // The elements start at a multiple of 64.
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(text.size()),
                                               static_cast<char>(text.size() >> 8)};
  return std::string(kNpyMagic).append(version_and_length.data(), 4) + text;
}

Tensor in_numpy_type(const Tensor& tensor) {
  return tensor.dtype() == DType::kBfloat16 ? tensor.converted(DType::kFloat32) : tensor;
}

std::string_view elements_of(const Tensor& tensor) { return {static_cast<const char*>(tensor.data()), tensor.bytes()}; }

Error damaged_archive() { return bad_argument("the archive is damaged or cut short").hint("save or copy it again"); }

FileContents read_zip_entry(unzFile archive, std::uint64_t size, std::size_t archive_bytes) {
  constexpr std::uint64_t kBestDeflateRatio = 1032;
  if (size / kBestDeflateRatio > archive_bytes || unzOpenCurrentFile(archive) != UNZ_OK) throw damaged_archive();
  const auto buffer = std::make_shared<Tensor>(DType::kUint8, Dims{static_cast<std::int64_t>(size)});
  auto* data = static_cast<char*>(buffer->data());
  for (std::uint64_t done = 0; done < size;) {
    const int count = unzReadCurrentFile(archive, data + done, std::min<std::uint64_t>(size - done, kZipBlockBytes));
    if (count <= 0) throw damaged_archive();
    done += count;
  }
  if (unzCloseCurrentFile(archive) != UNZ_OK) throw damaged_archive();  // This is where the checksum is compared.
  return {{data, size}, buffer};
}

NamedTensors read_zip_arrays(const std::string& path, std::string_view bytes) {
  if (!is_npz(bytes)) throw bad_argument("this is not an .npz file").hint("write one with numpy.savez");
  NamedTensors tensors;
  if (bytes.starts_with("PK\5\6")) return tensors;  // No entries, which minizip will not open.
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive) throw damaged_archive();
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 entry{};
    std::string name(65536, '\0');
    if (status != UNZ_OK ||
        unzGetCurrentFileInfo64(archive.get(), &entry, name.data(), name.size(), nullptr, 0, nullptr, 0) != UNZ_OK) {
      throw damaged_archive();
    }
    name.resize(entry.size_filename);
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    try {
      tensors[name] = parse_npy(read_zip_entry(archive.get(), entry.uncompressed_size, bytes.size()));
    } catch (Error& error) {
      throw error.during(fmt::format("reading the array '{}'", name));
    }
  }
  return tensors;
}

bool write_zip_entry(zipFile archive, const std::string& name, const Tensor& tensor) {
  constexpr uLong kNamesAreUtf8 = 1 << 11;
  const std::string header = npy_header_of(tensor);
  const int needs_zip64 = header.size() + tensor.bytes() >= 0xffffffff;
  zip_fileinfo info{};
  info.tmz_date.tm_mday = 1;
  if (zipOpenNewFileInZip4_64(archive, (name + ".npy").c_str(), &info, nullptr, 0, nullptr, 0, nullptr, /*method=*/0,
                              /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0, 0, kNamesAreUtf8, needs_zip64) != ZIP_OK) {
    return false;
  }
  for (std::string_view rest : {std::string_view(header), elements_of(tensor)}) {
    while (!rest.empty()) {
      const std::size_t count = std::min(rest.size(), kZipBlockBytes);
      if (zipWriteInFileInZip(archive, rest.data(), count) != ZIP_OK) return false;
      rest.remove_prefix(count);
    }
  }
  return zipCloseFileInZip(archive) == ZIP_OK;
}

}  // namespace

bool names_arrays(const std::string& path) { return extension_of(path) == ".npy" || extension_of(path) == ".npz"; }

bool is_npy(std::string_view bytes) { return bytes.starts_with(kNpyMagic); }
bool is_npz(std::string_view bytes) { return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6"); }

Tensor parse_npy(const FileContents& contents) {
  const std::string_view bytes = contents.bytes;
  if (!is_npy(bytes) || bytes.size() < 12) throw bad_argument("this is not a NumPy array").hint("use numpy.save");
  const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  std::uint32_t header_bytes = 0;
  std::memcpy(&header_bytes, bytes.data() + 8, length_bytes);
  std::string_view rest = bytes.substr(8 + length_bytes);
  if (header_bytes > rest.size()) throw bad_argument("the array is cut short within its header");
  const NpyHeader header = parse_npy_header(rest.substr(0, header_bytes));
  rest.remove_prefix(header_bytes);

  const std::size_t element_bytes = size_of(header.dtype);
  const auto count = static_cast<std::size_t>(element_count(header.dims));
  if (count > rest.size() / element_bytes) {
    throw bad_argument("the array is cut short: {} needs {} elements, and there are {}", dims_text(header.dims), count,
                       rest.size() / element_bytes);
  }
  const bool aligned = reinterpret_cast<std::uintptr_t>(rest.data()) % 64 == 0;
  if (aligned && !header.big_endian && !header.fortran_order && header.dtype != DType::kBool) {
    return Tensor::borrow(header.dtype, header.dims, rest.data(), contents.owner);
  }

  Tensor tensor(header.dtype, header.dims);
  if (count == 0) return tensor;
  auto* elements = static_cast<char*>(tensor.data());
  if (header.fortran_order) {
    gather_fortran_order(rest.data(), tensor);
  } else {
    std::memcpy(elements, rest.data(), tensor.bytes());
  }
  for (char* element = elements; element != elements + tensor.bytes(); element += element_bytes) {
    if (header.big_endian) std::reverse(element, element + element_bytes);
    if (header.dtype == DType::kBool) *element = static_cast<char>(*element != 0);
  }
  return tensor;
}

Tensor read_npy(const std::string& path) {
  const FileContents contents = read_file(path);
  try {
    return parse_npy(contents);
  } catch (Error& error) {
    throw error.during(fmt::format("reading '{}'", path));
  }
}

NamedTensors read_npz(const std::string& path) {
  const FileContents contents = read_file(path);
  try {
    return read_zip_arrays(path, contents.bytes);
  } catch (Error& error) {
    throw error.during(fmt::format("reading '{}'", path));
  }
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const Tensor stored = in_numpy_type(tensor);
  write_file(path, {npy_header_of(stored), elements_of(stored)});
}

void write_npz(const std::string& path, const NamedTensors& tensors) {
  replace_file(path, [&](const std::string& temporary_path) {
    const zipFile archive = zipOpen64(temporary_path.c_str(), APPEND_STATUS_CREATE);
    bool written = archive != nullptr;
    for (const auto& [name, tensor] : tensors)
      written = written && write_zip_entry(archive, name, in_numpy_type(tensor));
    if (archive != nullptr && zipClose(archive, nullptr) != ZIP_OK) written = false;
    if (!written) throw Error(ErrorCode::kFile, fmt::format("cannot write '{}': {}", path, std::strerror(errno)));
  });
}

}  // namespace ingot::tools
