ingot_part(builder USES ingot_onnx ingot_passes ingot_precision ingot_runtime ingot_target_cpu ingot_target_cuda
                        ingot_target_dla ingot_target_reference)
