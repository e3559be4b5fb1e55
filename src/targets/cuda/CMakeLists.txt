ingot_part(target_cuda RECURSE USES ingot_runtime_cuda ingot_passes ingot_engine ingot_graph ${CMAKE_DL_LIBS})

file(GLOB kernel_headers CONFIGURE_DEPENDS kernels/*.cuh)
ingot_embed_headers(ingot_target_cuda ingot::cuda::kernel_headers ${kernel_headers})
