ingot_test(precision USES ingot_builder test_sketch)
