ingot_part(emulation USES ingot_target_cuda ingot_runtime_cuda ${CMAKE_DL_LIBS})
target_include_directories(ingot_emulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
set_source_files_properties(tensor_cores.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(grid.cpp synchronization.cpp PROPERTIES COMPILE_OPTIONS -O2)

file(GLOB host_headers CONFIGURE_DEPENDS headers/*)
ingot_embed_headers(ingot_emulation ingot::emulation::host_headers ${host_headers})

if(NOT INGOT_PROGRAMS)
  return()
endif()

add_executable(emulate tool/emulate.cpp)
target_link_libraries(emulate PRIVATE ingot_emulation ingot_builder)

# bin/ingot-emulated is the ingot program with this preloaded.
add_library(ingot_emulated_gpu MODULE $<TARGET_OBJECTS:ingot_emulation> tool/preload.cpp)
target_include_directories(ingot_emulated_gpu PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(ingot_emulated_gpu PRIVATE ingot_text ${CMAKE_DL_LIBS})
add_dependencies(ingot_emulated_gpu ingot)
file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ingot-emulated
     CONTENT "#!/bin/sh\nLD_PRELOAD='$<TARGET_FILE:ingot_emulated_gpu>' exec '$<TARGET_FILE:ingot>' \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
