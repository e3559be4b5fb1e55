ingot_part(passes USES ingot_graph)
