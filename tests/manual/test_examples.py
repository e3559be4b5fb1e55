"""Runs the examples of the README and of docs/, as they are written, on small stand-ins for the files they name."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import onnx
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OUR_PROGRAMS = re.compile(r"(build/bin/)?(ingot|ingotexec) ")


def examples(language):
    """Each page that has any, with all its blocks in order: a later one may use what an earlier one made."""
    found = {page.name: re.findall(f"(?ms)^```{language}\n(.*?)^```", page.read_text()) for page in PAGES}
    return [pytest.param(blocks, id=name) for name, blocks in found.items() if blocks]


@pytest.fixture
def files(write_model, workspace, ingot_program):
    random = np.random.default_rng(0)
    write_model("""g (float[n,3,224,224] input) => (float[n,10] output) {
        [stem] a = Conv<strides=[8,8]>(input, w)  b = Relu(a)  c = GlobalAveragePool(b)  output = Flatten(c) }""")
    model = onnx.load("model.onnx")
    model.graph.node[-1].name = "/head/Flatten"
    model.graph.initializer.append(numpy_helper.from_array(random.normal(size=(10, 3, 3, 3)).astype(np.float32), "w"))
    onnx.save(model, "model.onnx")
    for name in ("in.npz", "samples.npz"):
        np.savez(name, input=random.random((1, 3, 224, 224), np.float32))
    Path("photos").mkdir()
    for name in ("cat.jpg", "photos/1.jpg", "photos/2.png"):
        Image.fromarray(random.integers(0, 256, (240, 320, 3), np.uint8)).save(name)
    Path("classes.txt").write_text("\n".join("abcdefghij"))
    Path("build").mkdir()
    Path("build/bin").symlink_to(ingot_program.path.parent)
    ingot_program("build", "model.onnx", "-o", "model.engine", "--shape", "input=1x3x224x224")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command[-1]}\n{result.stdout}{result.stderr}"


@pytest.mark.parametrize("blocks", examples("sh"))
def test_commands(blocks, files, ingot_program, monkeypatch):
    """Ours are run. Of the others, which build or benchmark for minutes, the script or target must exist."""
    monkeypatch.setenv("PATH", f"{ingot_program.path.parent}{os.pathsep}{os.environ['PATH']}")
    for command in "".join(blocks).replace("\\\n", " ").splitlines():
        if "cuda:" in command:
            ingot_program.require_nvrtc()
        if OUR_PROGRAMS.match(command):
            run("sh", "-c", command)
        elif target := re.match(r"make ([a-z\d-]+)", command):
            assert f"\n{target[1]}:" in (ROOT / "Makefile").read_text()
        elif program := re.search(r"build/bin/(\w+)", command):
            assert shutil.which(program[1])
        elif script := re.search(r"ingot/([a-z]+-gpu)", command):
            assert (ROOT / "scripts" / script[1]).exists()
        else:
            assert (ROOT / re.search(r"\S+\.py\b", command)[0]).exists()


@pytest.mark.parametrize("blocks", examples("python"))
def test_python(blocks, files):
    given = "import numpy as np\nimages = np.load('in.npz')['input']\nloader = [(images, 0), (images / 2, 1)]\n"
    run(sys.executable, "-c", given + "".join(blocks))


@pytest.mark.parametrize("blocks", examples("cpp"))
def test_cpp_compiles(blocks):
    lines = "".join(blocks).splitlines()
    includes, body = ("\n".join(line for line in lines if line.startswith("#") == wanted) for wanted in (True, False))
    given = "ingot::Tensor images, void* device_images, void* device_logits, void* stream"
    source = f"{includes}\nvoid example({given}) {{\n{body}\n}}"
    run("c++", "-std=c++20", "-fsyntax-only", "-I", ROOT / "include", "-xc++", "-", input=source)
