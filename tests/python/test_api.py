import logging
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ingot
import ingot.backend
import numpy as np
import pytest
from ingot import errors

import onnx

RANGE = {"image": [(1, 1, 8, 8), (4, 1, 8, 8), (8, 1, 8, 8)]}


@pytest.fixture(scope="module")
def engine(digits_model):
    return ingot.build(digits_model, shapes=RANGE, metadata={"note": "é", "blob": b"\xff\0"}, cache=False)


def test_saved_and_pickled_engines_give_onnx_runtimes_answer(engine, images, digits_answer):
    engine.save("e")
    for copy in (engine, ingot.load("e"), pickle.loads(pickle.dumps(engine))):
        np.testing.assert_allclose(copy.run({"image": images})["logits"], digits_answer(images), atol=1e-4)
        assert copy.metadata == {"note": "é".encode(), "blob": b"\xff\0"}


def test_an_engine_describes_itself(engine):
    assert engine.inputs["image"].shape == ("batch", 1, 8, 8)
    assert engine.outputs["logits"].dims == (-1, 10)
    assert engine.profiles == [{"image": tuple(RANGE["image"])}]
    assert "image: float32[batch, 1, 8, 8]" in repr(engine)
    layers = [layer["name"] for stage in engine.report["plans"][0]["stages"] for layer in stage["layers"]]
    context = ingot.Context(engine, device_memory="1G")
    assert [layer.name for layer in context.profile(runs=1)] == layers
    assert context.benchmark(seconds=0).median_ms > 0


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.float64,
        np.ndarray.tolist,
        OnlyDlpack,
        lambda x: x.astype(">f4"),
        lambda x: x[::-1].copy()[::-1],
    ],
)
def test_arrays_are_converted_and_never_reinterpreted(engine, images, form):
    np.testing.assert_array_equal(engine.run(form(images))["logits"], engine.run(images)["logits"])


@pytest.mark.parametrize(
    ("inputs", "error", "words"),
    [
        ({"imgae": 0}, ValueError, "'image'"),
        ({}, ValueError, "missing"),
        (np.zeros((1, 1, 8, 8), np.int32), ValueError, "int32"),
        (np.full((1, 1, 8, 8), 1e300), ValueError, "1e\\+300"),
        (np.zeros((1, 8, 8), np.float32), ValueError, "'image'"),
        (np.zeros((9, 1, 8, 8), np.float32), errors.ShapeOutsideProfileError, "1 to 8"),
    ],
)
def test_wrong_inputs_raise(engine, inputs, error, words):
    with pytest.raises(error, match=words) as raised:
        engine.run(inputs)
    assert isinstance(raised.value, ingot.Error)


def test_other_failures_raise_their_own_kinds(digits_model, write_model):
    with pytest.raises(OSError, match="absent"):
        ingot.build("absent.onnx")
    with pytest.raises(errors.InvalidEngineError):
        ingot.deserialize(b"no engine")
    with pytest.raises(ValueError, match="fp16"):
        ingot.build(digits_model, precision="half")
    with pytest.raises(TypeError, match="threads"):
        ingot.build(digits_model, threads="many")
    model = write_model("g (float[2] x) => (float[2] y) { y = Frobnicate(x) }")
    assert "Frobnicate" in ingot.inspect(model)["blockers"][0]
    with pytest.raises(errors.UnsupportedError, match="Frobnicate"):
        ingot.build(model)


def test_scalars_empty_and_data_dependent_outputs_in_the_models_order(write_model):
    text = "g (float[3] x, int64 k) => (int64[1,n] z, int64 a) { z = NonZero(x) a = Neg(k) }"
    engine = ingot.build(onnx.load(write_model(text)))
    outputs = engine.run({"x": [0.0, 0.0, 0.0], "k": 2**62 + 1})
    assert [(name, array.shape) for name, array in outputs.items()] == [("z", (1, 0)), ("a", ())]
    assert outputs["a"] == -(2**62 + 1)


def test_threads_share_an_engine(engine):
    batches = [np.random.default_rng(n).random((n % 8 + 1, 1, 8, 8), np.float32) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for batch, outputs in zip(batches, list(pool.map(engine.run, batches)), strict=True):
            np.testing.assert_array_equal(outputs["logits"], engine.run(batch)["logits"])


def test_a_generator_calibrates(digits_model, images, caplog):
    with caplog.at_level(logging.INFO, "ingot"):
        engine = ingot.build(digits_model, precision="int8", shapes=RANGE, data=(images * k for k in (0.5, 0.8, 1)))
    report = engine.report["precision"]
    assert (report["samples"], report["synthetic"]) == (3, False)
    assert report["work_share"]["int8"] > 0
    assert report["summary"][0] in caplog.text


def test_compare_judges_an_engine_by_the_tolerance(digits_model, images):
    engine = ingot.build(digits_model, precision="fp16", target="reference", shapes=RANGE)
    result = ingot.compare(digits_model, engine, data=[images])
    assert result["passed"] and 0 < result["outputs"][0]["error"] < 1e-2 and result["layers"]
    assert not ingot.compare(digits_model, engine, data=[images], tolerance=1e-7)["passed"]


def test_compare_takes_an_engine_whose_inputs_and_outputs_have_other_types(digits_model, images):
    types = {"image": "float16", "logits": "float16"}
    engine = ingot.build(digits_model, precision="fp16", target="reference", shapes=RANGE, io_types=types)
    result = ingot.compare(digits_model, engine, data=[images])
    assert result["passed"] and 0 < result["outputs"][0]["error"] < 1e-2


def test_compare_takes_an_engine_whose_fixed_input_has_another_type(write_model):
    model = write_model("g (float[2, 3] x, int64[1] axes) => (float[] y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    engine = ingot.build(model, input_values={"axes": np.int64([1])}, io_types={"axes": "int32"})
    assert ingot.compare(model, engine, data=[{"x": np.ones((2, 3), np.float32), "axes": np.int32([1])}])["passed"]


def test_options_that_could_have_no_effect_are_not_passed_over(digits_model, caplog):
    with pytest.raises(errors.InvalidArgumentError, match="no input named 'nope'"):
        ingot.build(digits_model, input_values={"nope": np.int64([1])})
    ingot.build(digits_model, target="reference", node_devices={"*": "dla"})
    assert "settings for a DLA have no effect" in caplog.text


def test_a_model_in_memory_builds_in_a_format_of_the_dla_and_compares(digits_model, images, digits_answer):
    model, options = digits_model.read_bytes(), {"target": "dla:orin", "shapes": {"image": images.shape}}
    assert ingot.compare(model, ingot.build(model, **options), data=[images])["passed"]
    rows = np.pad(images, [(0, 0), (0, 0), (0, 0), (0, 24)])
    engine = ingot.build(model, io_formats={"image": "dla_linear"}, **options)
    with pytest.raises(errors.UnsupportedError, match="formats cannot be compared"):
        ingot.compare(model, engine)
    logits = engine.run(rows)["logits"]
    assert np.linalg.norm(logits - digits_answer(images)) < 1e-2 * np.linalg.norm(logits)
    with pytest.raises(ValueError, match="chw16"):
        ingot.build(model, io_formats={"image": "nhwc"}, **options)


def test_progress_cancels_and_passes_on_exceptions(digits_model):
    with pytest.raises(errors.CancelledError):
        ingot.build(digits_model, progress=lambda *_: False)
    with pytest.raises(ZeroDivisionError):
        ingot.build(digits_model, progress=lambda *_: 1 / 0)


def test_ctrl_c_stops_a_build(digits_model):
    stages = []

    def interrupt(stage, done, total):
        stages.append(stage)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    with pytest.raises(KeyboardInterrupt):
        ingot.build(digits_model, progress=interrupt)
    signal.signal(signal.SIGINT, previous)
    assert len(stages) == 1


def test_the_onnx_backend(digits_model, images, digits_answer):
    prepared = ingot.backend.prepare(onnx.load(digits_model))
    for batch in (images, images[:1]):
        np.testing.assert_allclose(prepared.run([batch])["logits"], digits_answer(batch), atol=1e-4)
    node = onnx.helper.make_node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)
    [sums] = ingot.backend.run_node(node, [np.float32([[1, 2], [3, 4]]), np.int64([1])])
    assert sums.tolist() == [3, 7]


def test_the_ray_example(engine, digits_model, digits_answer):
    pytest.importorskip("ray")
    images = np.random.default_rng(0).random((21, 1, 8, 8), np.float32)
    np.save("in.npy", images)
    engine.save("e")
    example = digits_model.parent.parent / "ray/batch_inference.py"
    # Even with its statistics off, Ray asks the clouds' metadata servers where it is, unless it finds this file.
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    local = {**os.environ, "HOME": os.getcwd(), "RAY_ADDRESS": "local", "RAY_USAGE_STATS_ENABLED": "0"}
    local["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this keeps it to the loopback address.
    subprocess.run([sys.executable, example, "e", "in.npy", "out.npy"], check=True, env=local, timeout=300)
    np.testing.assert_allclose(np.load("out.npy"), digits_answer(images), atol=1e-4)
