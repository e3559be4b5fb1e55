import numpy as np
import onnx.parser
import onnxruntime
import pytest

import onnx


class Built:
    """An engine, built once with the model's open axes left open."""

    def __init__(self, program, model, flags, target="cpu"):
        self.program = program
        onnx.save(model, "model.onnx")
        program("build", "model.onnx", "-o", "model.engine", "--target", target, *flags)

    def run(self, **inputs):
        np.savez("in.npz", **inputs)
        self.program("run", "model.engine", "--input", "in.npz", "--output", "out.npz")
        return dict(np.load("out.npz"))

    def refuses(self, **inputs):
        np.savez("in.npz", **inputs)
        return self.program.refuses("run", "model.engine", "--input", "in.npz")

    def matches_runtime(self, **inputs):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])
        outputs = self.run(**inputs)
        for port, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(outputs[port.name], expected, rtol=1e-4, atol=1e-5, strict=True)
            else:
                np.testing.assert_array_equal(outputs[port.name], expected, strict=True)


@pytest.fixture
def parse():
    """A model from ONNX's text form. Arrays given by name become its initializers."""

    def parse(text, opset=18, **weights):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> {text}')
        model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
        return model

    return parse


@pytest.fixture
def build(ingot_program, workspace):
    return lambda model, *flags, **options: Built(ingot_program, model, flags, **options)


@pytest.fixture
def build_for_emulated_gpu(ingot_program, workspace, monkeypatch):
    """Every node must run on it. Each kernel takes a second or so to compile."""
    monkeypatch.setenv("INGOT_EMULATED_GPU", "86")
    program = type(ingot_program)(ingot_program.path.with_name("ingot-emulated"))
    return lambda model, *flags: Built(program, model, ["--no-fallback", "--optimization-level", "0", *flags], "cuda")


@pytest.fixture
def refusal(ingot_program, workspace):
    """The message of a build that must fail and leave no engine."""

    def refusal(model, *flags, path="model.onnx"):
        (workspace / path).write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        message = ingot_program.refuses("build", path, "-o", "refused.engine", "--target", "reference", *flags)
        assert not (workspace / "refused.engine").exists()
        assert "internal error" not in message
        return message

    return refusal


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, np.float32)
