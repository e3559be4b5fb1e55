#pragma once

#include <cstdint>
#include <string>

#include "ingot/tensor.h"

namespace ingot {

/// What this process can still take: the least of what the machine and each enclosing cgroup have left.
/// `root` is put before /proc and /sys.
std::uint64_t available_host_bytes(const std::string& root = {});

/// This process's resident memory, mapped files included, now and at its highest.
std::uint64_t resident_bytes();
std::uint64_t peak_resident_bytes();

/// Hands freed heap memory back to the system.
void release_free_memory();

/// Throws kOutOfMemory, naming the tensor, if the machine has no room for it. The system would grant the allocation
/// and kill the process later.
void require_host_room(const std::string& tensor, DType dtype, const Dims& dims);

}  // namespace ingot
