ingot_test(graph USES ingot_graph)
