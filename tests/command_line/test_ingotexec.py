import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import onnx

BRIEF = ["--duration=0", "--warmUp=0"]
STATISTICS = r"min = (\S+) ms, max = (\S+) ms, mean = \S+ ms, median = (\S+) ms, percentile\(90%\) = \S+ ms"


def exported(path):
    return json.loads(Path(path).read_text())


def profiles_of(ingot, engine):
    return [
        [tensor[bound] for bound in ("min", "opt", "max")]
        for tensor in json.loads(ingot("inspect", engine, "--json").stdout)["inputs"]
    ]


@pytest.mark.parametrize(
    ("flags", "tolerance"), [([], 1e-5), (["--fp16"], 1e-2), (["--int8"], 1e-2), (["--best"], 1e-2)]
)
def test_a_saved_engine_is_right_at_any_batch(ingotexec, digits_model, images, digits_answer, flags, tolerance):
    ingotexec(f"--onnx={digits_model}", "--saveEngine=m.trt", "--skipInference", *flags)
    images.tofile("in.raw")
    ingotexec(
        "--loadEngine=m.trt", "--shapes=image:4x1x8x8", "--loadInputs=image:in.raw", "--exportOutput=o.json", *BRIEF
    )
    [output] = exported("o.json")
    assert (output["name"], output["dimensions"]) == ("logits", "4x10")
    answer = digits_answer(images).ravel()
    assert np.linalg.norm(output["values"] - answer) < tolerance * np.linalg.norm(answer)


def test_the_log_has_the_lines_that_scripts_parse(ingotexec, digits_engine):
    Path("trtexec").symlink_to(ingotexec.path)
    command = ["./trtexec", f"--loadEngine={digits_engine}", "--dumpProfile", "--useCudaGraph", *BRIEF]
    first, *lines, last = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert re.fullmatch(rf"&&&& RUNNING TensorRT\.trtexec \[Ingot v\S+\] # {re.escape(' '.join(command))}", first)
    assert last == first.replace("RUNNING", "PASSED")
    assert all(re.match(r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[I\] ", line) for line in lines)
    log = "\n".join(lines)
    for name in ("] Latency", "Enqueue Time", "H2D Latency", "GPU Compute Time", "D2H Latency"):
        least, most, median = map(float, re.search(f"{name}: {STATISTICS}", log).groups())
        assert 0 <= least <= median <= most
    for words in ("Timing trace has 10 queries", "Throughput: ", "=== Profile (10 iterations ) ===", "100.0   Total"):
        assert words in log
    assert "--useCudaGraph has no effect" in log


@pytest.mark.parametrize("flags", [[], ["--threads"], ["--noDataTransfers"]])
def test_the_summary_agrees_with_the_exported_times(ingotexec, digits_engine, flags):
    flags = ["--infStreams=2", "--iterations=10", "--percentile=90", "--exportTimes=t.json", *BRIEF, *flags]
    log = ingotexec(f"--loadEngine={digits_engine}", *flags).stdout
    rows = exported("t.json")
    assert len(rows) == 20
    for row in rows:
        assert row["latencyMs"] == pytest.approx(row["h2dMs"] + row["computeMs"] + row["d2hMs"])
        assert row["startEnqMs"] < row["endEnqMs"] and row["computeMs"] > 0
    percentile = float(re.search(r"GPU Compute Time: .*percentile\(90%\) = (\S+)", log)[1])
    assert percentile == pytest.approx(sorted(row["computeMs"] for row in rows)[17], rel=1e-4)


def test_profile_and_layers_are_exported(ingotexec, digits_engine):
    ingotexec(f"--loadEngine={digits_engine}", "--exportProfile=p.json", "--exportLayerInfo=l.json", *BRIEF)
    count, *layers = exported("p.json")
    assert count == {"count": 10}
    assert sum(layer["percentage"] for layer in layers) == pytest.approx(100)
    assert exported("l.json") == {"Layers": [layer["name"] for layer in layers], "Bindings": ["image", "logits"]}
    ingotexec(
        f"--loadEngine={digits_engine}", "--exportLayerInfo=l.json", "--profilingVerbosity=detailed", "--buildOnly"
    )
    layers = exported("l.json")["Layers"]
    assert all(layer["TacticName"] and layer["Inputs"] for layer in layers)
    assert [len(layer["Outputs"]) for layer in layers] == [1] * len(layers)
    [logits] = layers[-1]["Outputs"]
    assert (logits["Dimensions"][-1], logits["Format/Datatype"]) == (10, "FP32")


@pytest.mark.parametrize(
    ("flags", "bounds"),
    [
        (["--minShapes=in:0:1", "--optShapes='in:0':2", "--maxShapes=*:5"], [1, 2, 5]),
        (["--minShapes=in:0:1", "--maxShapes=in*:5"], [1, 5, 5]),
        (["--shapes=in:0:3"], [3, 3, 3]),
        (["--profile=1", "--optShapes=in:0:7", "--profile=0", "--optShapes=in:0:2"], [2, 2, 7]),
    ],
)
def test_shapes_follow_trtexecs_grammar(ingot, ingotexec, write_model, flags, bounds):
    model = onnx.load(write_model("g (float[n] x) => (float[n] y) { y = Neg(x) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = "in:0"
    onnx.save(model, "model.onnx")
    log = ingotexec("--onnx=model.onnx", "--saveEngine=e", "--dumpOptimizationProfile", "--batch=1", *flags, *BRIEF)
    assert f"Model input in:0 (profile 0): min={bounds[0]}, opt={bounds[1]}, max=" in log.stdout
    assert profiles_of(ingot, "e") == [[[bound] for bound in bounds]]


@pytest.mark.parametrize("flag", ["--workspace=1024", "--memPoolSize=workspace:1024MiB", "--memPoolSize=workspace:1g"])
def test_sizes_mean_what_they_say(ingotexec, digits_engine, flag):
    assert "workspace: 1024 MiB" in ingotexec(f"--loadEngine={digits_engine}", flag, "--skipInference").stdout


def test_boundary_types_and_raw_bindings(ingotexec, write_model):
    model = write_model("g (float[3] x) => (float[3] y) { y = Neg(x) }")
    formats = ["--inputIOFormats=fp16:chw", "--outputIOFormats=fp16:chw"]
    ingotexec(f"--onnx={model}", *formats, "--dumpRawBindingsToFile", *BRIEF)
    x, y = (np.fromfile(name, np.float16) for name in ("x.input.3.fp16.raw", "y.output.3.fp16.raw"))
    assert x.shape == (3,) and x.any() and (y == -x).all()


def test_data_dependent_outputs_come_back(ingotexec, write_model):
    np.float32([0, 1, 0, 2]).tofile("x.raw")
    model = write_model("g (float[4] x) => (int64[1,n] y) { y = NonZero(x) }")
    log = ingotexec(f"--onnx={model}", "--loadInputs=x:x.raw", "--dumpOutput", *BRIEF).stdout
    assert re.search(r"y: \(1x2\)\n.* 1 3\n", log)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--fp61"], "Unknown option: --fp61"),
        (["--fp16", "--fp16"], "more than once"),
        (["--iterations", "5"], "--iterations=VALUE"),
        (["--int8", "--calib=absent.cache"], "absent.cache"),
        (["--saveEngine=e", "--exportTimes=./e"], "named for two outputs"),
        (["--batch=8"], "--shapes="),
        (["extra.onnx"], "--onnx=model.onnx"),
        (["--refit"], "--refit is refused"),
        (["--shapes=imag:1x1x8x8"], "image"),
        (["--loadInputs=image:/dev/null", "--shapes=image:1x1x8x8"], "needs 256"),
        (["--best", "--stronglyTyped"], "--stronglyTyped"),
        (["--profile=1", "--optShapes=image:1x1x8x8"], "without gaps"),
    ],
)
def test_a_failure_says_failed(ingotexec, digits_model, flags, words):
    result = ingotexec.attempt(f"--onnx={digits_model}", *flags)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-1].startswith("&&&& FAILED")
    assert "[E] " in result.stderr and words in result.stderr


def test_help_has_an_example_and_no_verdict(ingotexec):
    text = ingotexec("--help").stdout
    assert "Example:" in text and "&&&&" not in text
