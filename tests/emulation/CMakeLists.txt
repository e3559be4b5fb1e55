ingot_part(emulation USES ingot_target_cuda ingot_runtime_cuda ${CMAKE_DL_LIBS})
target_include_directories(ingot_emulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
set_source_files_properties(tensor_cores.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(grid.cpp synchronization.cpp PROPERTIES COMPILE_OPTIONS -O2)

file(GLOB host_headers CONFIGURE_DEPENDS headers/*)
ingot_embed_headers(ingot_emulation ingot::emulation::host_headers ${host_headers})

add_executable(emulate tool/emulate.cpp)
target_link_libraries(emulate PRIVATE ingot_emulation ingot_builder)
