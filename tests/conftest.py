"""Fixtures for the tests that use Ingot as its users do. $INGOT names the program; its build folder has the rest."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import onnx

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("INGOT", ROOT / "build/bin/ingot")).resolve()
BUILT_PACKAGE = PROGRAM.parent.parent / "python"

sys.path.insert(0, str(BUILT_PACKAGE))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BUILT_PACKAGE), os.environ.get("PYTHONPATH")]))


class Program:
    def __init__(self, path):
        self.path = path

    def attempt(self, *arguments):
        command = [self.path, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)

    def __call__(self, *arguments):
        result = self.attempt(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    def refuses(self, *arguments):
        """Gives the message of a run that must fail without crashing."""
        result = self.attempt(*arguments)
        assert result.returncode in (1, 2), result.stdout + result.stderr
        return result.stderr

    def require_nvrtc(self):
        if re.search(r"NVRTC +none", self.attempt("doctor").stdout):
            pytest.skip("there is no NVRTC")


@pytest.fixture(scope="session")
def ingot_program():
    return Program(PROGRAM)


@pytest.fixture
def ingotexec(workspace):
    return Program(PROGRAM.with_name("ingotexec"))


@pytest.fixture(scope="session")
def digits_model():
    return ROOT / "examples/digits/digits.onnx"


@pytest.fixture(scope="session")
def digits_answer(digits_model):
    """ONNX Runtime's logits for a batch of images."""
    session = onnxruntime.InferenceSession(digits_model, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"image": images})[0]


@pytest.fixture
def images():
    return np.random.default_rng(0).random((4, 1, 8, 8), np.float32)


@pytest.fixture
def workspace(tmp_path, tmp_path_factory, monkeypatch):
    """An empty working folder, and a cache that is not the user's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    return tmp_path


@pytest.fixture
def write_model(workspace):
    """Saves a graph that is written in ONNX's text form."""

    def write(graph, name="model.onnx"):
        onnx.save(
            onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17, "local" : 1]> {graph}'), workspace / name
        )
        return name

    return write
