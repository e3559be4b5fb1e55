ingot_part(graph RECURSE USES ingot_base)
set_source_files_properties(loops.cpp product.cpp storage.cpp ops/pointwise_math.cpp
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
