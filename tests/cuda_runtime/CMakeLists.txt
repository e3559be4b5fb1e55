ingot_test(cuda_runtime USES ingot_emulation)

# Only to compare our declarations with the toolkit's, where it is installed.
find_path(CUDA_HEADERS cudaTypedefs.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(test_cuda_runtime SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
