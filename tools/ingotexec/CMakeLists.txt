file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingotexec ${sources})
target_link_libraries(ingotexec PRIVATE ingot_tools ingot_compat)
set_source_files_properties(exports.cpp PROPERTIES COMPILE_OPTIONS -O0)
