"""Rewrites the exported YOLOv4-tiny as Darknet's converters write it.

That is opset 9, with SAME_LOWER pads, unfolded batch norms, Upsample, weights listed as inputs, and no node names.
Each Split has an unused output in both forms.
"""

from pathlib import Path

import numpy as np

import onnx
from onnx import helper, numpy_helper

EPSILON = 1e-5


def write_darknet_form(source: Path, target: Path) -> None:
    graph = onnx.load(source).graph
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    activated = {node.input[0] for node in graph.node if node.op_type == "LeakyRelu"}
    random = np.random.default_rng(0)

    def unfolded(conv: onnx.NodeProto, **window: object) -> list[onnx.NodeProto]:
        """A convolution without bias, and a batch norm of made-up statistics that together give the same result."""
        x, filters, bias = conv.input
        [y] = conv.output
        scale, mean, variance = random.uniform(0.5, 1.5, (3, len(weights[bias]))).astype(np.float32)
        factor = scale / np.sqrt(variance + EPSILON)
        weights[filters] = weights[filters] / factor[:, None, None, None]
        norm = {f"{y}_scale": scale, f"{y}_bias": weights.pop(bias) + mean * factor}
        norm |= {f"{y}_mean": mean, f"{y}_var": variance}
        weights.update(norm)
        return [
            helper.make_node("Conv", [x, filters], [f"{y}_raw"], **window),
            helper.make_node("BatchNormalization", [f"{y}_raw", *norm], [y], epsilon=EPSILON),
        ]

    nodes = []
    for node in graph.node:
        attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        if node.op_type in ("Conv", "MaxPool"):
            attributes = {key: attributes[key] for key in ("kernel_shape", "strides")} | {"auto_pad": "SAME_LOWER"}
        if node.op_type == "Conv" and node.output[0] in activated:
            nodes += unfolded(node, **attributes)
        elif node.op_type == "Resize":
            weights["twice"] = np.array([1, 1, 2, 2], np.float32)
            nodes.append(helper.make_node("Upsample", [node.input[0], "twice"], node.output, mode="nearest"))
        elif node.op_type != "Constant":
            nodes.append(helper.make_node(node.op_type, node.input, node.output, **attributes))

    listed = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, w.shape) for name, w in weights.items()]
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    darknet = helper.make_graph(nodes, "darknet", [*graph.input, *listed], graph.output, tensors)
    model = helper.make_model(darknet, opset_imports=[helper.make_opsetid("", 9)], ir_version=3)
    onnx.checker.check_model(model)
    onnx.save(model, target)
