# Cross-builds for 64-bit Arm Linux, such as Jetson boards: cmake --toolchain cmake/aarch64.toolchain.cmake
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
# GCC would otherwise note, at every use, that versions before 10 passed some structs differently.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)

# The libraries need only headers, which are the host's. The programs also need Arm builds of libjpeg, libpng and minizip.
set(INGOT_PROGRAMS OFF CACHE BOOL "Build the command-line programs")
