"""Each package, unpacked outside the checkout, builds and runs a model."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_programs(folder, model):
    run(folder / "ingot", "build", model, "-o", "e")
    assert "&&&& PASSED" in run(folder / "ingotexec", "--loadEngine=e", "--duration=0", "--warmUp=0")


@pytest.fixture(scope="module")
def examples(ingot_program, tmp_path_factory):
    """The C++ examples, built as a project of their own against an installed Ingot."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", ingot_program.path.parent.parent, "--prefix", folder / "prefix")
    run("cmake", "-S", ROOT / "examples/cpp", "-B", folder / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={folder}/prefix")
    run("cmake", "--build", folder / "build")
    return folder / "build"


def test_the_cpp_example(examples, digits_model, workspace):
    assert run(examples / "own_api", digits_model, "e") == "logits: 10 values\n"


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("fp16", 1e-2), ("int8", 5e-2)])
def test_the_tensorrt_example(examples, digits_model, images, digits_answer, workspace, precision, tolerance):
    images.tofile("in.raw")
    printed = run(examples / "tensorrt_api", digits_model, len(images), "in.raw", "out.raw", precision)
    assert printed.startswith("TRT-") == (precision == "int8")
    answer = digits_answer(images).ravel()
    assert np.linalg.norm(np.fromfile("out.raw", np.float32) - answer) < tolerance * np.linalg.norm(answer)


def test_the_deb(ingot_program, digits_model, workspace):
    run("cpack", "--config", ingot_program.path.parent.parent / "CPackConfig.cmake", "-B", workspace)
    [package] = workspace.glob("ingot_*.deb")
    assert "libstdc++6" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, "root")
    check_programs(workspace / "root/usr/bin", digits_model)


def test_the_bundle(ingot_program, digits_model, workspace):
    run(ROOT / "scripts/make-bundle", ingot_program.path.parent.parent, "made", "ingot", "ingotexec")
    run("tar", "xf", "made/ingot.tar.gz")
    assert str(workspace / "ingot/bin/../lib/libingot.so") in run("ldd", workspace / "ingot/bin/ingot")
    check_programs(workspace / "ingot/bin", digits_model)


@pytest.mark.skipif("INGOT_TEST_PIP" not in os.environ, reason="compiles everything again; set INGOT_TEST_PIP=1")
def test_pip_install(digits_model, workspace):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", f"git+file://{ROOT}")
    check_programs(workspace / "venv/bin", digits_model)
    script = "import ingot; e = ingot.load('e'); print(e.run(e.synthetic_inputs())['logits'].shape)"
    assert run("venv/bin/python", "-c", script) == "(1, 10)\n"
