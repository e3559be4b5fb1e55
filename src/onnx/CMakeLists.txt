ingot_part(onnx RECURSE USES ingot_graph)
