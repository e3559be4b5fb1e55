import json
import os
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import onnx
from onnx import helper, numpy_helper


def write_detector(path):
    """A CSP stage and a head as Darknet's converters write them, then a classifier that needs the rewrites."""
    random = np.random.default_rng(0)
    nodes, weights = [], []

    def weight(*shape, low=-1.0, high=1.0):
        weights.append(numpy_helper.from_array(random.uniform(low, high, shape).astype(np.float32), f"w{len(weights)}"))
        return weights[-1].name

    def add(op, *inputs, **attributes):
        name = f"{len(nodes):03}_{op}"
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(x, before, after, size, stride=1):
        limit = (3 / (before * size * size)) ** 0.5
        kernel = weight(after, before, size, size, low=-limit, high=limit)
        x = add("Conv", x, kernel, kernel_shape=[size, size], strides=[stride, stride], auto_pad="SAME_LOWER")
        x = add("BatchNormalization", x, *(weight(after, low=0.5) for _ in range(4)))
        return add("LeakyRelu", x, alpha=0.1)

    entry = conv(conv("image", 3, 32, 3, 2), 32, 32, 3)
    nodes.append(helper.make_node("Split", [entry], ["unused", "half"], "split", axis=1))
    first = conv("half", 16, 16, 3)
    tap = conv(add("Concat", conv(first, 16, 16, 3), first, axis=1), 32, 32, 1)
    coarse = conv(add("MaxPool", add("Concat", entry, tap, axis=1), kernel_shape=[2, 2], strides=[2, 2]), 64, 16, 1)
    weights.append(numpy_helper.from_array(np.float32([1, 1, 2, 2]), "twice"))
    boxes = conv(add("Concat", add("Upsample", coarse, "twice"), tap, axis=1), 48, 18, 1)
    classes = add("Gemm", add("Flatten", add("GlobalAveragePool", coarse)), weight(5, 16), weight(5), transB=1)

    def info(name, shape):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    inputs = [info("image", [1, 3, 52, 52]), *(info(w.name, w.dims) for w in weights)]
    graph = helper.make_graph(nodes, "g", inputs, [info(boxes, [1, 18, 26, 26]), info(classes, [1, 5])], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 9)], ir_version=3), path)


def answers(model, image):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return dict(zip((o.name for o in session.get_outputs()), session.run(None, {"image": image}), strict=True))


def worst_error(found, wanted):
    return max(np.linalg.norm(found[name] - array) / np.linalg.norm(array) for name, array in wanted.items())


@pytest.fixture
def pictures(workspace):
    write_detector("model.onnx")
    return np.random.default_rng(1).random((9, 1, 3, 52, 52), np.float32)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 1e-2), ("int8", 5e-2)])
def test_a_detector_is_one_piece_and_its_export_matches_the_original(ingot, pictures, precision, tolerance):
    np.savez("data.npz", image=np.concatenate(pictures[1:]))
    flags = ["--target", "dla:orin", "--precision", precision, "--data", "data.npz", "--export-onnx", "board.onnx"]
    log = ingot("build", "model.onnx", "-o", "model.engine", *flags).stderr
    assert re.findall(r"\[DlaLayer] \{ForeignNode\[000_Conv\.\.\.\w+]} \(\d+ nodes\)", log) != []
    assert log.count("[DlaLayer]") == 1
    assert "trtexec --onnx=board.onnx --useDLACore=0 --fp16" in log

    np.save("image.npy", pictures[0])
    wanted = answers("model.onnx", pictures[0])
    assert "is simulated" in ingot("run", "model.engine", "-i", "image.npy", "-o", "out.npz").stderr
    assert 1e-5 < worst_error(np.load("out.npz"), wanted) < tolerance

    exported = onnx.load("board.onnx")
    onnx.checker.check_model(exported, full_check=True)
    assert worst_error(answers("board.onnx", pictures[0]), wanted) < 1e-5
    assert not {node.op_type for node in exported.graph.node} & {"GlobalAveragePool", "ReduceMean", "Gemm", "MatMul"}
    if precision == "int8":
        assert "--int8 --calib=board.onnx.cache" in log
        scaled = {line.rpartition(":")[0] for line in Path("board.onnx.cache").read_text().splitlines()}
        assert {node.input[0] for node in exported.graph.node if node.op_type != "Reshape"} <= scaled
        assert scaled <= {"", "image", *(node.output[0] for node in exported.graph.node)}
        ingot("build", "board.onnx", "-o", "again.engine", *flags[:4], "--calibration-cache", "board.onnx.cache")
        ingot("build", "model.onnx", "-o", "again.engine", *flags, "--write-calibration-cache", os.devnull)


def test_an_exported_pool_has_no_window_that_starts_in_the_padding(ingot, write_model):
    model = write_model("""g (float[1,1,5,6] image) => (float[1,1,3,4] y) {
        y = MaxPool<ceil_mode = 1, kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(image) }""")
    ingot("build", model, "-o", "e", "--target", "dla:orin", "--export-onnx", "board.onnx")
    onnx.checker.check_model("board.onnx", full_check=True)
    image = np.random.default_rng(0).random((1, 1, 5, 6), np.float32)
    assert worst_error(answers("board.onnx", image), answers(model, image)) == 0


def test_the_report_places_every_node(ingot, pictures):
    ingot("build", "model.onnx", "-o", "model.engine", "--target", "dla:xavier", "--node-device", "*_MaxPool=gpu")
    (plan,) = json.loads(ingot("inspect", "model.engine", "--json").stdout)["plans"]
    placed = {name for stage in plan["stages"] for name in stage["simulated_nodes"]}
    placed |= {name for node in plan["moved"] for name in node["name"].split(" + ")}
    assert placed == {node.name for node in onnx.load("model.onnx").graph.node}
    assert re.search(r"\d% of the arithmetic is on dla:xavier, in 2 pieces", ingot("inspect", "model.engine").stdout)
    assert "a simulation of dla:xavier" in ingot("bench", "model.engine", "--seconds", 0.01, "--json", "j").stdout
    assert json.loads(Path("j").read_text())["simulated"]
    assert "in a simulation of dla:xavier" in ingot("compare", "model.onnx", "model.engine").stdout


def test_a_node_that_was_split_and_joined_again_is_named_once(ingot, write_model):
    model = write_model("""g (float[2,2] rows) => (float[1,2] z) <float[2] v = {1, 2}, int64[1] axes = {0}> {
        [y] y = MatMul(rows, v)  [x] z = Unsqueeze(y, axes) }""")
    moved = json.loads(ingot("inspect", model, "--target", "dla:orin", "--json").stdout)["moved"]
    assert moved[-1]["name"] == "y + x"


def test_ingotexec_takes_the_flags_of_a_jetson(ingot, pictures):
    ingotexec = type(ingot)(ingot.path.with_name("ingotexec"))
    flags = ["--onnx=model.onnx", "--duration=0", "--warmUp=0", "--useDLACore=1", "--inputIOFormats=fp16:dla_hwc4"]
    result = ingotexec(
        *flags, "--allowGPUFallback", "--dumpProfile", "--memPoolSize=dlaSRAM:0.7", "--shapes=image:1x3x52x52"
    )
    assert all(text in result.stdout for text in ("[DlaLayer]", "(simulated DLA) ", "1x52x56x4", "512.0 KiB of SRAM"))
    result = ingotexec.attempt(*flags)
    assert result.returncode == 1
    assert "needs tensors of four axes" in result.stdout + result.stderr


def test_an_exact_name_beats_a_pattern(ingotexec, pictures):
    flags = ["--onnx=model.onnx", "--useDLACore=0", "--skipInference", "--layerDeviceTypes=003_Conv:DLA,*:GPU"]
    assert "[DlaLayer] {ForeignNode[003_Conv..." in ingotexec(*flags).stdout


def test_open_shapes_are_the_one_reason_given(ingot, digits_model):
    moved = json.loads(ingot("inspect", digits_model, "--target", "dla:orin", "--json").stdout)["moved"]
    assert {node["reason"].partition(",")[0] for node in moved} == {"the DLA needs fixed shapes"}
