file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot ${sources})
target_link_libraries(ingot PRIVATE ingot_tools ingot_report)
# CLI11 and nlohmann-json take far longer to optimise than they ever run.
set_source_files_properties(main.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)
