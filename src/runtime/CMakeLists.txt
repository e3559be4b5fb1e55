# The devices' runtimes use the arena, and the runtime uses them, so the arena is a part of its own.
add_library(ingot_arena STATIC arena.cpp)
target_link_libraries(ingot_arena PUBLIC ingot_base)

add_subdirectory(cpu)
add_subdirectory(cuda)

ingot_part(runtime USES ingot_engine ingot_runtime_cpu ingot_runtime_cuda)
get_target_property(sources ingot_runtime SOURCES)
list(FILTER sources EXCLUDE REGEX "/arena.cpp$")
set_target_properties(ingot_runtime PROPERTIES SOURCES "${sources}")
target_compile_definitions(ingot_runtime PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
