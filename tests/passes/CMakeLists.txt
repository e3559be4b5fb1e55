ingot_test(passes USES ingot_passes test_sketch)
