import json
import platform
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnxruntime import quantization

SHAPE = ("--shape", "image=1x1x8x8:4x1x8x8:64x1x8x8")
INT8, UINT8 = quantization.QuantType.QInt8, quantization.QuantType.QUInt8


@pytest.fixture
def samples(workspace):
    images = np.random.default_rng(0).random((64, 1, 8, 8), np.float32)
    np.save("samples.npy", images)
    return images


def test_compare_lists_layers_and_passes(ingot, digits_model, samples):
    ingot("build", digits_model, "-o", "e", "--target", "reference", "--precision", "fp16", *SHAPE)
    shown = ingot("compare", digits_model, "e", "--data", "samples.npy").stdout
    assert "float16" in shown
    assert "16 samples" in shown
    assert "Within the tolerance of 0.01" in shown
    found = json.loads(ingot("compare", digits_model, "e", "--data", "samples.npy", "--json", "-").stdout)
    assert (found["passed"], found["samples"], found["first_wrong_layer"]) == (True, 16, None)
    assert f"{found['outputs'][0]['error']:.1e}" in shown


def test_compare_names_the_first_wrong_layer(ingot, digits_model, samples):
    flags = ["--target", "reference", "--precision", "int8", "--uncalibrated-int8", *SHAPE]
    ingot("build", digits_model, "-o", "e", *flags)
    result = ingot.attempt("compare", digits_model, "e", "--data", "samples.npy", "--tolerance", "2e-3", "--json", "j")
    assert result.returncode == 1
    assert "timing only" in result.stderr
    rows = result.stdout.splitlines()[2:]
    marked = next(index for index, row in enumerate(rows) if "->" in row)
    assert float(rows[marked].split()[1]) > 2e-3
    assert all(float(row.split()[0]) <= 2e-3 for row in rows[:marked])
    assert rows[marked].split()[3] in result.stderr
    found = json.loads(Path("j").read_text())
    assert (found["passed"], found["first_wrong_layer"]) == (False, marked)


def test_compare_notices_another_model(ingot, write_model, digits_engine):
    model = write_model("g (float[4] x) => (float[4] y) { y = Neg(x) }")
    assert "no input named 'image'" in ingot.refuses("compare", model, digits_engine)
    ingot("build", model, "-o", "e")
    other = write_model("g (float[4] x) => (float[4] y) { y = Abs(x) }", "other.onnx")
    assert "another model" in ingot.refuses("compare", other, "e")
    ingot("build", write_model("g (float[4] x) => (int64[4] y) { y = Cast<to = 7>(x) }", "whole.onnx"), "-o", "e")
    assert "not built from" in ingot.refuses("compare", other, "e")


@pytest.mark.parametrize(("activations", "weights"), [(INT8, INT8), (UINT8, INT8), (UINT8, UINT8)])
@pytest.mark.parametrize("per_channel", [False, True])
def test_onnx_runtimes_quantised_models_run_in_int8(ingot, digits_model, samples, activations, weights, per_channel):
    class Reader(quantization.CalibrationDataReader):
        batches = iter([{"image": samples}])

        def get_next(self):
            return next(self.batches, None)

    types = {"activation_type": activations, "weight_type": weights}
    quantization.quantize_static(digits_model, "q.onnx", Reader(), per_channel=per_channel, **types)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    wanted = onnxruntime.InferenceSession("q.onnx", options).run(None, {"image": samples})[0]
    log = ingot("build", "q.onnx", "-o", "e", "--target", "cpu", "--precision", "int8", *SHAPE).stderr
    assert "INT8 scales: the model's own" in log
    assert "not symmetric" not in log
    ingot("run", "e", "-i", "samples.npy", "-o", "got.npy")
    # A sum that lands next to a tie may round the other way, so a few logits can be a step apart.
    assert np.isclose(np.load("got.npy"), wanted, rtol=1e-5, atol=1e-5).mean() > 0.98


def test_best_leaves_int8_out_on_a_cpu_without_a_dot_product_of_bytes(ingot, digits_model, images, monkeypatch):
    monkeypatch.setenv("INGOT_CPU_ISA", "portable" if platform.machine() == "x86_64" else "neon")
    np.save("data.npy", images)
    flags = ["--target", "cpu", "--precision", "best", "--data", "data.npy", "--shape", "image=4x1x8x8"]
    assert "INT8 is left out" in ingot("build", digits_model, "-o", "digits.engine", *flags).stderr
