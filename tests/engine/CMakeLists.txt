ingot_test(engine USES ingot_builder)
target_compile_definitions(test_engine PRIVATE ENGINE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
