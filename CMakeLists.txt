cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 DESCRIPTION "Turns ONNX models into tuned inference engines" LANGUAGES C CXX)

option(INGOT_PROGRAMS "Build the command-line programs" ON)
option(INGOT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_PYTHON "Build the Python module, which needs nanobind" OFF)

include(cmake/Compiler.cmake)
include(cmake/Parts.cmake)

# Each folder is one part, and may use only the parts that its CMakeLists.txt names.
foreach(folder base graph onnx passes precision engine runtime targets builder)
  add_subdirectory(src/${folder})
endforeach()

include(cmake/Libraries.cmake)

if(INGOT_PROGRAMS)
  add_subdirectory(tools)
  add_subdirectory(compat)
  if(INGOT_PYTHON)
    add_subdirectory(python)
  endif()
  include(cmake/Install.cmake)
endif()

if(INGOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(INGOT_PROGRAMS)
    add_subdirectory(examples/cpp)
  endif()
endif()
