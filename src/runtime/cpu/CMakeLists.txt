# Highway is used as headers alone: kernels.cpp does the dispatch, so no program needs libhwy at run time.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

ingot_part(runtime_cpu USES ingot_graph ingot_arena)
target_compile_options(ingot_runtime_cpu PRIVATE -O2)

# Compiles one file of kernels/ for one instruction set.
function(add_cpu_kernels name source highway_target)
  add_library(ingot_kernels_${name} OBJECT kernels/${source})
  target_link_libraries(ingot_kernels_${name} PRIVATE ingot_base)
  target_include_directories(ingot_kernels_${name} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(ingot_kernels_${name} PRIVATE INGOT_ISA=${name} HWY_COMPILE_ONLY_STATIC
                                                           HWY_BASELINE_TARGETS=${highway_target} ${ARGN})
  target_compile_options(ingot_kernels_${name} PRIVATE -O2)
  target_sources(ingot_runtime_cpu PRIVATE $<TARGET_OBJECTS:ingot_kernels_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_cpu_kernels(neon table.cpp HWY_NEON)
  add_cpu_kernels(neon_dot dot_product.cpp HWY_NEON INGOT_ISA_EXTENSION=",arch=armv8.2-a+crypto+dotprod")
else()
  # Highway distrusts its plain C++ vectors under GCC 12.2 for a fault in an operation that we do not use.
  add_cpu_kernels(portable table.cpp HWY_EMU128 HWY_BROKEN_EMU128=0)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_kernels(avx2 table.cpp HWY_AVX2)
  add_cpu_kernels(avx512 table.cpp HWY_AVX3)
  add_cpu_kernels(avx512_vnni dot_product.cpp HWY_AVX3 INGOT_ISA_EXTENSION=",avx512vnni")
endif()
