ingot_part(precision USES ingot_graph)
set_source_files_properties(deviation.cpp histogram.cpp PROPERTIES COMPILE_OPTIONS -O2)
