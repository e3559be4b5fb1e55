# Graphs for the tests of passes and targets, and the comparison of their results.
add_library(test_sketch STATIC blocks.cpp compare.cpp random_graph.cpp sketch.cpp)
target_include_directories(test_sketch PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(test_sketch PRIVATE -O0)
target_link_libraries(test_sketch PUBLIC ingot_graph)
