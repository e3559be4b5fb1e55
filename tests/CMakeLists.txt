if(CMAKE_CROSSCOMPILING)
  # The installed libraries are the host's, but their package carries the source too.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  set_target_properties(gtest gtest_main gmock PROPERTIES UNITY_BUILD OFF)
else()
  find_package(GTest REQUIRED)
endif()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
