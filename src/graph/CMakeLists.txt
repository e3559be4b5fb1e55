ingot_part(graph RECURSE USES ingot_base)
set_source_files_properties(loops.cpp PROPERTIES COMPILE_OPTIONS -O2)
