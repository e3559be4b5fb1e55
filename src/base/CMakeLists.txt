find_package(Threads REQUIRED)
ingot_part(base USES Threads::Threads)
set_source_files_properties(checksum.cpp PROPERTIES COMPILE_OPTIONS -O3)
