#include "shared/raw_memory.h"

#include <cstring>

#include "ingot/error.h"

namespace ingot::compat {

Tensor read_memory(const void* address, DType dtype, const Dims& dims) {
  if (address == nullptr) throw Error(ErrorCode::kInvalidArgument, "the address of a batch is null");
  Tensor tensor(dtype, dims);
  if (memory_of(address) == Memory::kHost) {
    std::memcpy(tensor.data(), address, tensor.bytes());
  } else {
    copy_to_host(tensor.data(), address, tensor.bytes(), nullptr);
    synchronize(nullptr);
  }
  return tensor;
}

void store_late_output(const Context& context, const std::string& name, void* address, void* stream) {
  const Tensor tensor = context.late_output(name);
  if (tensor.bytes() == 0) return;
  if (address == nullptr) throw Error(ErrorCode::kInvalidArgument, "output '" + name + "' was given no memory");
  if (memory_of(address) == Memory::kHost) {
    std::memcpy(address, tensor.data(), tensor.bytes());
  } else {
    copy_to_device(address, tensor.data(), tensor.bytes(), stream);
    synchronize(stream);
  }
}

}  // namespace ingot::compat
