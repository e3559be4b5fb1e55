cmake_minimum_required(VERSION 3.25)
project(IngotExamples LANGUAGES CXX)

if(NOT TARGET Ingot::ingot)
  find_package(Ingot REQUIRED)
endif()

add_executable(own_api own_api.cpp)
target_link_libraries(own_api PRIVATE Ingot::ingot)

# A TensorRT program: only the library that it links has changed.
add_executable(tensorrt_api tensorrt_api.cpp)
target_link_libraries(tensorrt_api PRIVATE Ingot::nvinfer)
set_target_properties(tensorrt_api PROPERTIES CXX_STANDARD 14)
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_link_libraries(tensorrt_api PRIVATE CUDA::cudart_static)
  target_compile_definitions(tensorrt_api PRIVATE WITH_CUDA)
endif()
