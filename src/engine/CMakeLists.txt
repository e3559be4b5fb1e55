ingot_part(engine USES ingot_graph)
