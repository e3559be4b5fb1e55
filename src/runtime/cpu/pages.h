#pragma once

#include <cstddef>
#include <memory>

namespace ingot::cpu {

/// Zeroed memory straight from the system, in huge pages where it grants them: a kernel that streams weights or walks
/// down an image would otherwise miss the address cache all the time.
class Pages {
 public:
  Pages() = default;
  explicit Pages(std::size_t bytes);

  std::byte* data() const { return data_.get(); }
  std::size_t bytes() const { return data_ ? data_.get_deleter().bytes : 0; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Unmap> data_;
};

}  // namespace ingot::cpu
