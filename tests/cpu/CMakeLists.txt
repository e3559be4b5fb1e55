ingot_test(cpu USES ingot_target_cpu)
