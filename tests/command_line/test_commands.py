import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import onnx


@pytest.mark.parametrize("source", ["digits_model", "digits_engine"])
def test_run_matches_onnx_runtime(ingot, source, images, digits_answer, request):
    np.savez("in.npz", image=images)
    ingot("run", request.getfixturevalue(source), "--input", "in.npz", "--output", "out.npz")
    np.testing.assert_allclose(np.load("out.npz")["logits"], digits_answer(images), atol=1e-4)


def test_run_without_an_output_file_shows_the_values(ingot, write_model):
    np.save("x.npy", np.float32([1.5, -2]))
    model = write_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert ingot("run", model, "-i", "x.npy").stdout.split() == ["y", "float32", "2", "-1.5", "2"]


@pytest.mark.parametrize("text", [b"a\nb b\nc\n", b"\xef\xbb\xbfa\r\nb b\r\n\r\nc"])
def test_top_names_the_best_classes_of_each_item(ingot, write_model, text):
    np.save("x.npy", np.float32([[3, 1, 2], [0, 5, 4]]))
    Path("labels.txt").write_bytes(text)
    model = write_model("g (float[n,3] x) => (float[n,3] y) { y = Relu(x) }")
    lines = ingot("run", model, "-i", "x.npy", "--top", 2, "--labels", "labels.txt").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        *("y[0]", "0 3.0000 a", "2 2.0000 c"),
        *("y[1]", "1 5.0000 b b", "2 4.0000 c"),
    ]


def test_bench_reports_times_and_a_profile_in_the_models_names(ingot, digits_engine, digits_model):
    result = ingot("bench", digits_engine, "--profile", "--json", "times.json", "--seconds", 0.01)
    figures = json.loads(Path("times.json").read_text())
    assert 0 < figures["min_ms"] <= figures["median_ms"] <= figures["max_ms"]
    assert figures["shapes"] == {"image": [4, 1, 8, 8]}
    assert sum(layer["share"] for layer in figures["layers"]) == pytest.approx(1)
    for node in onnx.load(digits_model).graph.node:
        if node.op_type == "Conv":
            assert node.name in result.stdout
            assert any(node.name in layer["name"] and layer["tflop_per_s"] for layer in figures["layers"])


def test_bench_runs_an_engine_at_another_shape(ingot, digits_engine):
    result = ingot("bench", digits_engine, "--shape", "image=7x1x8x8", "--json", "-", "--seconds", 0.01)
    assert json.loads(result.stdout)["shapes"] == {"image": [7, 1, 8, 8]}


def test_inspect_shows_shapes_and_ranges(ingot, digits_model, digits_engine):
    assert "[batch, 1, 8, 8]" in ingot("inspect", digits_model).stdout
    assert "1x1x8x8 to 8x1x8x8, tuned for 4x1x8x8" in ingot("inspect", digits_engine).stdout
    report = json.loads(ingot("inspect", digits_engine, "--json").stdout)
    assert report["inputs"][0]["max"] == [8, 1, 8, 8]
    assert report["plans"][0]["stages"][0]["layers"]


def test_metadata_is_kept(ingot, digits_model):
    ingot("build", digits_model, "-o", "e", "--metadata", "classes=0=zero")
    assert json.loads(ingot("inspect", "e", "--json").stdout)["metadata"] == {"classes": "0=zero"}


def test_odd_names_work_and_cannot_steer_the_terminal(ingot, write_model):
    model = onnx.load(write_model("g (float[n] x) => (float[n] y) { y = Neg(x) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = "in/put:0 a=b"
    model.graph.output[0].name = model.graph.node[0].output[0] = "é\x1b[2J"
    onnx.save(model, "model.onnx")
    np.save("x.npy", np.float32([1, 2]))
    ingot("build", "model.onnx", "-o", "e", "--shape", "in/put:0 a=b=1:2:3")
    ingot("run", "e", "-i", "in/put:0 a=b=x.npy", "-o", "out.npz")
    assert np.load("out.npz")["é\x1b[2J"].tolist() == [-1, -2]
    assert "é\\x1b[2J" in ingot("inspect", "e").stdout


def test_a_line_break_in_a_name_cannot_forge_a_message(ingot, write_model):
    model = onnx.load(write_model("g (float[4, 4] x) => (float[4, 4] y) { y = MatMul(x, x) }"))
    model.graph.output[0].name = model.graph.node[0].output[0] = "y\nerror: forged"
    onnx.save(model, "model.onnx")
    log = ingot("build", "model.onnx", "-o", "e", "--target", "reference", "--precision", "fp16").stderr
    assert "forged" in log and "\nerror: " not in log


def test_build_flags_on_an_engine_get_a_warning(ingot, digits_engine, images):
    np.save("x.npy", images)
    assert "no effect: --precision" in ingot("run", digits_engine, "-i", "x.npy", "--precision", "fp16").stderr


def test_every_help_has_an_example(ingot):
    top = ingot("--help").stdout
    commands = re.findall(r"^  (\w+)  ", top.split("Subcommands:")[1], re.MULTILINE)
    assert {"build", "run", "bench", "inspect"} <= set(commands)
    for command in commands:
        assert f"Example:\n  ingot {command}" in ingot(command, "--help").stdout


def test_doctor_says_what_auto_means(ingot, digits_engine):
    target = json.loads(ingot("inspect", digits_engine, "--json").stdout)["plans"][0]["target"]
    assert re.search(rf"--target auto +{target.partition(':')[0]}\n", ingot("doctor").stdout)


def test_the_demo_classifies_held_out_digits(ingot, digits_model):
    demo = [sys.executable, digits_model.with_name("demo.py"), ingot.path]
    text = subprocess.run(demo, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"accuracy: ([\d.]+)%", text)[1]) > 97
    assert "median" in text
