ingot_test(base USES ingot_base)
