ingot_part(precision USES ingot_graph)
