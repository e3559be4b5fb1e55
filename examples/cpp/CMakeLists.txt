cmake_minimum_required(VERSION 3.25)
project(IngotExamples LANGUAGES CXX)

if(NOT TARGET Ingot::ingot)
  find_package(Ingot REQUIRED)
endif()

add_executable(own_api own_api.cpp)
target_link_libraries(own_api PRIVATE Ingot::ingot)

# TensorRT programs: only the library that they link has changed.
foreach(program tensorrt_api tensorrt_build)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE Ingot::nvinfer)
  set_target_properties(${program} PROPERTIES CXX_STANDARD 11)
endforeach()
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_link_libraries(tensorrt_api PRIVATE CUDA::cudart_static)
  target_compile_definitions(tensorrt_api PRIVATE WITH_CUDA)
endif()
