ingot_test(cuda_engine USES ingot_emulation ingot_builder)
target_sources(test_cuda_engine PRIVATE ../engine/support.cpp ../engine/threads.cpp)
