find_package(Threads REQUIRED)
ingot_part(base USES Threads::Threads)
set_source_files_properties(checksum.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(conversion.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
