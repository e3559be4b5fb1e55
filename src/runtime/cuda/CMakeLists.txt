ingot_part(runtime_cuda USES ingot_arena ingot_base ${CMAKE_DL_LIBS})
set_source_files_properties(weights.cpp PROPERTIES COMPILE_OPTIONS -O3)
