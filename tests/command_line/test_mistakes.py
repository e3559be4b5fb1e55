"""Each mistake gets one message that names it, and leaves nothing behind."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import onnx

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 96814\n"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (lambda model: b"", "empty"),
        (lambda model: model[: len(model) // 2], "(?i)cut short|truncated"),
        (lambda model: b"hello, world\n" * 9, "ONNX"),
        (lambda model: LFS_POINTER, "git lfs pull"),
    ],
    ids=["missing", "empty", "truncated", "text", "lfs"],
)
@pytest.mark.parametrize(
    "command", [["build", "-o", "old.engine"], ["run"], ["bench"], ["inspect"]], ids=lambda c: c[0]
)
def test_a_file_that_is_no_model(ingot, digits_model, command, contents, cause):
    if contents:
        Path("bad.onnx").write_bytes(contents(digits_model.read_bytes()))
    Path("old.engine").write_text("precious")
    before = sorted(os.listdir())
    message = ingot.refuses(*command, "bad.onnx")
    assert message.count("error:") == 1 and "bad.onnx" in message
    assert re.search(cause, message)
    assert sorted(os.listdir()) == before and Path("old.engine").read_text() == "precious"


def test_weights_that_were_left_behind_are_named_once(ingot, digits_model):
    onnx.save(onnx.load(digits_model), "m.onnx", save_as_external_data=True, location="m.onnx.data", size_threshold=0)
    os.remove("m.onnx.data")
    assert ingot.refuses("build", "m.onnx", "-o", "e").count("'m.onnx.data' is missing") == 1


def test_unknown_operators_are_all_named(ingot, write_model):
    model = write_model("g (float[2] x) => (float[2] y, float[2] z) { y = Frobnicate(x) z = Twiddle(x) }")
    np.save("x.npy", np.float32([1, 2]))
    for command in (["inspect"], ["build", "-o", "e"], ["run", "-i", "x.npy"]):
        message = ingot.refuses(*command, model)
        assert "Frobnicate" in message and "Twiddle" in message


@pytest.mark.parametrize("source", ["digits_model", "digits_engine"])
@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"imgae": np.zeros((1, 1, 8, 8), np.float32)}, ["'imgae'", "image"]),
        ({"image": np.zeros((1, 3, 8, 8), np.float32)}, ["'image'", "3", "8"]),
        ({"image": np.zeros((1, 1, 8, 8), np.uint8)}, ["'image'", "uint8", "float32"]),
        ({"image": np.array(["text"])}, ["'image'", "in.npz"]),
        ({}, ["'image'", "missing"]),
    ],
    ids=["name", "shape", "type", "strings", "missing"],
)
def test_a_wrong_input(ingot, source, arrays, words, request):
    np.savez("in.npz", **arrays)
    message = ingot.refuses("run", request.getfixturevalue(source), "-i", "in.npz", "-o", "out.npz")
    assert message.count("error:") == 1
    assert all(word in message for word in words), message
    assert os.listdir() == ["in.npz"]


@pytest.mark.parametrize(
    ("name", "shape", "hint"),
    [("arr_0", (1, 1, 8, 8), "NAME=x"), ("image", (1, 8, 8, 1), "(0, 3, 1, 2)"), ("image", (1, 8, 8), "x[None]")],
)
def test_a_nearly_right_input_gets_the_cure(ingot, digits_engine, name, shape, hint):
    np.savez("in.npz", **{name: np.zeros(shape, np.float32)})
    assert hint in ingot.refuses("run", digits_engine, "-i", "in.npz")


def test_a_shape_outside_the_profile_gets_the_range(ingot, digits_engine):
    np.save("x.npy", np.zeros((9, 1, 8, 8), np.float32))
    assert "1 to 8" in ingot.refuses("run", digits_engine, "-i", "x.npy")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--precision", "fp17"], "fp16"),
        (["--shape", "1x1x8x8"], "NAME=DIMS"),
        (["--shape", "image=1,1,8,8"], "1x3x224x224"),
        (["--host-memory", "lots"], "512M"),
        (["--optimization-level", "6"], "0 to 5"),
        (["--tolerance", "nan"], "not a number"),
        (["--target", "tpu"], "tpu"),
        (["--fp16"], "--precision fp16"),
        (["--saveEngine=e"], "ingotexec"),
        (["--data", "."], "no samples"),
    ],
)
def test_a_wrong_flag(ingot, digits_model, flags, words):
    assert words in ingot.refuses("build", digits_model, "-o", "e", *flags)
    assert os.listdir() == []


def test_cuda_without_a_gpu_points_to_a_named_one(ingot, digits_model, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "cuda:sm_87" in ingot.refuses("build", digits_model, "-o", "e", "--target", "cuda")


def test_image_flags_without_an_image_get_a_warning(ingot, digits_model, images):
    np.save("x.npy", images)
    for command in (["build", "-o", "e"], ["run", "-i", "x.npy"]):
        assert "no effect: --mean" in ingot(*command, digits_model, "--mean", "0.5").stderr


def test_a_missing_command_or_input_flag(ingot, digits_engine):
    Path("cat.jpg").touch()
    assert "--input cat.jpg" in ingot.refuses("run", digits_engine, "cat.jpg")
    assert "build, run" in ingot.refuses(digits_engine)
    assert "--json > out.json" in ingot.refuses("inspect", digits_engine, "--json", "out.json")


@pytest.mark.parametrize("shape", [(20, 5, 5), (7,), (2, 3, 8, 8)])
def test_a_stray_array_among_the_samples_is_named(ingot, digits_model, images, shape):
    Path("data").mkdir()
    np.save("data/a.npy", images)
    np.save("data/stray.npy", np.zeros(shape))
    message = ingot.refuses("build", digits_model, "-o", "e", "--precision", "int8", "--data", "data")
    assert "data/stray.npy" in message and "x".join(map(str, shape)) in message


def test_the_model_is_never_overwritten(ingot, digits_model):
    Path("m.onnx").write_bytes(digits_model.read_bytes())
    assert "destroy" in ingot.refuses("build", "m.onnx", "-o", "./m.onnx")
    assert "destroy" in ingot.refuses("build", "m.onnx", "-o", "e", "--timing-cache", "m.onnx")
    assert Path("m.onnx").read_bytes() == digits_model.read_bytes()


def test_the_files_that_a_model_names_are_never_overwritten(ingot, ingotexec, write_model):
    model = onnx.load(
        write_model("""g (float[1] x, bool c) => (float[1] y) <float[1] outer = {1}> {
            y = If(c) <then_branch = t () => (a) { k = Constant<value = float[1] inner {2}>() a = Add(x, k) },
                       else_branch = e () => (b) { b = Add(x, outer) }> }""")
    )
    for tensor in model.graph.initializer[0], model.graph.node[0].attribute[0].g.node[0].attribute[0].t:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    os.mkdir("folder")
    spread = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, "folder/m.onnx", save_as_external_data=True, **spread)
    assert "destroy" in ingot.refuses("build", "folder/m.onnx", "-o", "folder/outer")
    result = ingotexec.attempt("--onnx=folder/m.onnx", "--saveEngine=folder/inner")
    assert result.returncode == 1 and "destroy" in result.stdout + result.stderr
    Path("folder/m.onnx.data").touch()
    ingot("build", "folder/m.onnx", "-o", "folder/m.onnx.data")


def test_inputs_and_samples_are_never_overwritten(ingot, digits_model):
    Path("mine.npz").write_bytes(b"precious")
    assert "destroy" in ingot.refuses("run", digits_model, "--input", "mine.npz", "--output", "mine.npz")
    assert "destroy" in ingot.refuses("bench", digits_model, "--input", "image=mine.npz", "--json", "mine.npz")
    assert "destroy" in ingot.refuses("build", digits_model, "--data", "mine.npz", "-o", "mine.npz")
    assert "destroy" in ingot.refuses("build", digits_model, "--data", ".", "-o", "mine.npz")
    assert "destroy" in ingot.refuses("build", digits_model, "--calibration-cache", "mine.npz", "-o", "mine.npz")
    assert Path("mine.npz").read_bytes() == b"precious"


def test_a_page_overwrites_neither_the_engine_nor_another_output(ingot, digits_model, digits_engine):
    assert "destroy" in ingot.refuses("compare", digits_model, digits_engine, "--html", digits_engine)
    assert "two outputs" in ingot.refuses("build", digits_model, "-o", "e", "--html", "./e")
    assert os.listdir() == []


def test_an_unwritable_output_is_found_before_the_build(ingot):
    Path("unread.onnx").touch()
    assert "'nowhere/e'" in ingot.refuses("build", "unread.onnx", "-o", "nowhere/e")


def test_labels_must_match_the_classes(ingot, digits_engine, images):
    np.save("x.npy", images)
    Path("labels.txt").write_text("zero\none\n")
    assert "2 labels" in ingot.refuses("run", digits_engine, "-i", "x.npy", "--labels", "labels.txt")
