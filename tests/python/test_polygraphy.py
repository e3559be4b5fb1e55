"""NVIDIA's Polygraphy, unedited, with Ingot answering to `import tensorrt`."""

import os
import subprocess
import sys
from pathlib import Path

import ingot
import pytest

SHAPES = "--trt-min-shapes image:[1,1,8,8] --trt-opt-shapes image:[4,1,8,8] --trt-max-shapes image:[8,1,8,8]"


@pytest.fixture(scope="module")
def polygraphy(has_gpu, tmp_path_factory):
    pytest.importorskip("polygraphy")
    environment = {"POLYGRAPHY_AUTOINSTALL_DEPS": "0"}
    if not has_gpu:
        folder, source = tmp_path_factory.mktemp("cudart"), Path(__file__).with_name("host_cudart.c")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcudart.so"], check=True)
        environment["LD_LIBRARY_PATH"] = str(folder)

    def run(tool, model, flags):
        main = [sys.executable, "-c", "import sys; from polygraphy.tools._main import main; sys.exit(main())"]
        command = [sys.executable, "-m", "ingot.tensorrt", *main, *tool.split(), model, *flags.split()]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def test_a_static_model_passes(polygraphy, write_model):
    model = write_model("g (float[2,5] x) => (float[2,5] y) { y = Softmax(x) }")
    assert "PASSED" in polygraphy("run", model, "--trt --onnxrt")


def test_a_dynamic_model_passes_at_every_tensor(polygraphy, digits_model):
    every = "--trt-outputs mark all --onnx-outputs mark all"
    log = polygraphy("run", digits_model, f"--trt --onnxrt {SHAPES} --input-shapes image:[3,1,8,8] --atol 1e-4 {every}")
    assert "PASSED | Output: '/Add_output_0'" in log and "FAILED" not in log


def test_it_calibrates_converts_and_inspects(polygraphy, digits_model):
    polygraphy("convert", digits_model, f"-o e.engine --int8 --calibration-cache scales {SHAPES}")
    assert ingot.load("e.engine").report["precision"]["work_share"]["int8"] > 0
    assert Path("scales").read_text().startswith("TRT-")
    assert "/head/head.3/Gemm" in polygraphy("inspect model", "e.engine", "--show layers")
    assert "LayerType.CONVOLUTION" in polygraphy("inspect model", digits_model, "--display-as=trt --show layers")
