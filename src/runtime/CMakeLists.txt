add_library(ingot_arena STATIC arena.cpp)
target_link_libraries(ingot_arena PUBLIC ingot_base)

foreach(device cpu cuda)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${device}/CMakeLists.txt)
    add_subdirectory(${device})
  endif()
endforeach()
