"""What Ingot hands to Perfetto and to Nsight."""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest


def test_the_trace_has_each_layer_once_and_in_order(ingot, digits_engine):
    ingot("bench", digits_engine, "--seconds", "0.01", "--trace", "trace.json", "--json", "times.json")
    layers = json.loads(Path("times.json").read_text())["layers"]
    events = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    of_layers, rest = events[: len(layers)], events[len(layers) :]
    assert [(e["name"], e["dur"]) for e in of_layers] == [(layer["name"], layer["microseconds"]) for layer in layers]
    assert all(b["ts"] == pytest.approx(a["ts"] + a["dur"]) for a, b in pairwise(of_layers))
    assert {event["name"] for event in rest} == {"inference"}


@pytest.fixture
def nvtx_recorder(workspace, monkeypatch):
    headers = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
    if not (headers / "nvtx3").exists():
        pytest.skip("NVTX's headers are not at hand")
    source = Path(__file__).with_name("nvtx_recorder.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-I", headers, source, "-o", "recorder.so"], check=True)
    monkeypatch.setenv("NVTX_INJECTION64_PATH", str(workspace / "recorder.so"))


@pytest.mark.parametrize("target", ["cpu", "reference", "cuda"])
def test_nvtx_marks_each_layer_within_its_inference(ingot, write_model, nvtx_recorder, monkeypatch, target):
    if target == "cuda" and re.search("GPU +none", ingot.attempt("doctor").stdout):
        monkeypatch.setenv("LD_PRELOAD", str(ingot.path.parent.parent / "lib/libingot_emulated_gpu.so"))
    model = write_model("g (float[8,8] x) => (float[8,8] y) { [first] a = MatMul(x, x) [second] y = MatMul(a, x) }")
    x = np.random.default_rng(0).random((8, 8), np.float32)
    np.save("x.npy", x)
    ingot("build", model, "-o", "e", "--target", target, "--optimization-level", 0)

    assert "push" not in ingot("run", "e", "-i", "x.npy").stderr
    ranges = re.findall("(?m)^(?:push .*|pop)$", ingot("run", "e", "-i", "x.npy", "-o", "y.npy", "--nvtx").stderr)
    assert ranges == ["push model.onnx", "push first", "pop", "push second", "pop", "pop"]
    np.testing.assert_allclose(np.load("y.npy"), x @ x @ x, rtol=1e-5)


def test_nvtx_from_python(digits_engine, nvtx_recorder):
    pytest.importorskip("ingot._native")
    script = f"""import ingot
engine = ingot.load({str(digits_engine)!r})
ingot.Context(engine, nvtx_ranges=True).run(engine.synthetic_inputs())"""
    logged = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert "push digits.onnx" in logged
