# ingot_part(NAME [RECURSE] [USES library...]): the static library ingot_NAME, from this folder's sources.
function(ingot_part name)
  cmake_parse_arguments(PART "RECURSE" "" "USES" ${ARGN})
  if(PART_RECURSE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  else()
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(ingot_${name} STATIC ${sources})
  target_include_directories(ingot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_${name} PUBLIC ${PART_USES})
endfunction()

# ingot_test(NAME USES library...): the GoogleTest program test_NAME, from this folder's sources.
function(ingot_test name)
  cmake_parse_arguments(TEST "" "" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE ${TEST_USES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# ingot_embed_headers(TARGET FUNCTION file...): defines FUNCTION(), which gives the files as a span of KernelHeader.
function(ingot_embed_headers target function)
  set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedHeaders.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DFUNCTION=${function} "-DFILES=${ARGN}" -P ${script}
    DEPENDS ${script} ${ARGN}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
