ingot_test(dla USES ingot_builder test_sketch)
