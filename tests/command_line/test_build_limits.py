"""Builds that are interrupted, or have no time or workspace to spare."""

import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

PRODUCT = "g (float[4,8192] a, float[8192,32] b) => (float[4,32] y) { y = MatMul(a, b) }"


def test_ctrl_c_leaves_the_old_engine_whole(ingot, write_model):
    layers = "".join(f"x{i + 1} = MatMul(x{i}, x0)\n" for i in range(1000))
    model = write_model(f"g (float[512,512] x0) => (float[512,512] x1000) {{ {layers} }}")
    Path("model.engine").write_text("the old one")
    flags = ["-o", "model.engine", "--target", "reference", "--precision", "fp16", "--verbose"]
    with subprocess.Popen([ingot.path, "build", model, *flags], stderr=subprocess.PIPE, text=True) as build:
        assert any(line.startswith("CPU kernels") for line in build.stderr)
        build.send_signal(signal.SIGINT)
        assert "cancelled" in build.stderr.read()
    assert build.returncode != 0
    assert Path("model.engine").read_text() == "the old one"
    assert sorted(path.name for path in Path().iterdir()) == ["model.engine", "model.onnx"]


@pytest.mark.parametrize(
    ("start", "command", "stage"),
    [
        ("x", "build model.onnx -o e --target reference --precision fp16", "running a sample"),
        ("x", "compare model.onnx e", "running a sample"),
        ("one", "build model.onnx -o e --target reference", "folding a loop"),
    ],
)
def test_ctrl_c_ends_a_loop_that_would_not_end(start, command, stage, ingot, write_model):
    model = write_model(f"""g (float[1, 1] x) => (float[1, 1] y) {{
        yes = Constant<value = bool {{1}}>() one = Constant<value = float[1, 1] {{1}}>()
        last = Loop<body = b (int64 i, bool go, float[1, 1] a) => (bool on, float[1, 1] z) {{
            on = Identity(go) z = Neg(a) }}>("", yes, {start})
        y = MatMul(x, last) }}""")
    if command.startswith("compare"):
        ingot("build", model, "-o", "e", "--target", "reference")
    with subprocess.Popen([ingot.path, *command.split()], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(stage in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert "cancelled" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_a_product_keeps_a_tactic_that_needs_no_workspace(ingot, write_model):
    ingot.require_nvrtc()
    flags = ["--target", "cuda:sm_86", "--no-fallback", "--workspace", "1"]
    log = ingot("build", write_model(PRODUCT), "-o", "model.engine", *flags).stderr
    assert log.count("were skipped because they need more memory") == 1
    assert "direct_product" in ingot("inspect", "model.engine", "--json").stdout


def test_no_time_at_all_still_gives_a_right_engine(ingot, write_model):
    ingot("build", write_model(PRODUCT), "-o", "model.engine", "--time-limit", "0.001", "--optimization-level", 5)
    a, b = (np.random.default_rng(0).random(shape, np.float32) for shape in ((4, 8192), (8192, 32)))
    np.savez("in.npz", a=a, b=b)
    ingot("run", "model.engine", "-i", "in.npz", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), a @ b, rtol=1e-4)
