find_package(Threads REQUIRED)
ingot_part(base USES Threads::Threads)
set_source_files_properties(checksum.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(conversion.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

# NVTX is headers alone, which load whatever profiler is attached.
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(NVTX_INCLUDE_DIR)
  set_source_files_properties(nvtx.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_NVTX COMPILE_OPTIONS
                                                  "-isystem;${NVTX_INCLUDE_DIR}")
  target_link_libraries(ingot_base PRIVATE ${CMAKE_DL_LIBS})
endif()
