"""Runs what a TensorRT or Jetson user would type, on the workloads, and holds each engine against ONNX Runtime.

    python bench/workloads.py models
    python bench/acceptance.py models
    python bench/acceptance.py models dla/yolov4_tiny --save logs

It uses the GPU if there is one. The error is the L2 norm of the difference from ONNX Runtime's FP32 output over that
output's norm, on fresh inputs. The exit status is 1 if a check fails. One that lacks a tool here is skipped.
"""

import argparse
import json
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import shape_checks
from darknet import write_darknet_form
from support import default_program
from trial import FP16, FP32, INT8, QATM_FP32, ROOT, Failed, Shapes, Skipped, Trial, require

import onnx

ON_DLA = "--useDLACore=0 --allowGPUFallback"
YOLO_FLAGS = f"--fp16 --int8 {ON_DLA} --workspace=1024 --warmUp=2 --dumpProfile --verbose"
QATM_FLAGS = (
    "--minShapes=image:1x32x32x3,template:1x16x16x3 --optShapes=image:1x240x320x3,template:1x64x64x3 "
    "--maxShapes=image:1x1080x1920x3,template:1x256x256x3 --workspace=4096"
)
SMALL_QATM = {"image": (1, 96, 200, 3), "template": (1, 48, 32, 3)}
TUNED_QATM = {"image": (1, 240, 320, 3), "template": (1, 64, 64, 3)}
ONE_IMAGE, EIGHT_IMAGES = ({"input": (batch, 3, 224, 224)} for batch in (1, 8))

OWN_PYTHON = "import ingot; ingot.build('fcn_resnet18.onnx', target='dla:orin', precision='fp16').save('m.trt')"
TENSORRT_PYTHON = """
import ingot.tensorrt as trt
logger = trt.Logger()
builder = trt.Builder(logger)
network, config = builder.create_network(), builder.create_builder_config()
assert trt.OnnxParser(network, logger).parse_from_file("fcn_resnet18.onnx")
config.set_flag(trt.BuilderFlag.FP16)
config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
config.default_device_type = trt.DeviceType.DLA
with open("m.trt", "wb") as file:
    file.write(builder.build_serialized_network(network, config))
"""


def vanishing(precision: str, trial: Trial) -> None:
    model = trial.model("mobilenet_v2_vanishing")
    trial.ingotexec(f"--onnx={model} --saveEngine=m.trt --{precision}")
    trial.check_engine(model, FP16, ONE_IMAGE)


def loaded(trial: Trial) -> None:
    model = trial.model("mobilenet_v2_vanishing")
    trial.ingotexec(f"--onnx={model} --saveEngine=m.trt --best --skipInference")
    log = trial.ingotexec(
        "--loadEngine=m.trt --shapes=input:8x3x224x224 --useCudaGraph --dumpProfile --exportTimes=t.json"
    )
    require("=== Performance summary ===" in log and "=== Profile (" in log, "the summary or the profile is missing")
    require(len(json.loads((trial.folder / "t.json").read_text())) >= 10, "t.json has under 10 runs")
    trial.check_engine(model, FP16, EIGHT_IMAGES)


def osnet(trial: Trial) -> None:
    model = trial.model("osnet")
    trial.ingotexec_and_save(f"--onnx={model} --fp16 --verbose")
    trial.check_engine(model, FP16)


def qatm(trial: Trial) -> None:
    model = trial.model("qatm")
    trial.ingotexec_and_save(f"--onnx={model} {QATM_FLAGS}")
    for shapes in (SMALL_QATM, TUNED_QATM):
        trial.check_engine(model, QATM_FP32, shapes)


def nvinfer_example(trial: Trial) -> None:
    model = trial.model("mobilenet_v2")
    program = trial.compile_example("tensorrt_api")
    [images] = trial.draw_inputs(model, EIGHT_IMAGES).values()
    images.tofile(trial.folder / "in.raw")
    trial.execute(program, model, len(images), "in.raw", "out.raw", "fp16")
    trial.check_raw_output(model, "out.raw", FP16)


def python_tests(selection: str, trial: Trial) -> None:
    path, _, keyword = selection.partition(" ")
    if not (ROOT / path).exists():
        raise Skipped(f"needs the checkout, for {path}")
    summary = trial.python("-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", ROOT / path, "-k", keyword)
    if " passed" not in summary:
        raise Skipped(summary.partition("SKIPPED")[2].splitlines()[0].split(": ", 1)[-1])
    trial.notes.append(summary.splitlines()[-1].partition(" in ")[0])


def require_pieces(trial: Trial, count: int) -> None:
    plan = trial.report()["plans"][0]
    pieces = sum(bool(stage["simulates"]) for stage in plan["stages"])
    require(pieces == count, f"{pieces} DLA pieces, not {count}")
    trial.notes.append(f"pieces: {pieces}; nodes off the DLA: {len(plan['moved'])}")


def check_export(trial: Trial, model: str, shapes: Shapes | None = None) -> None:
    onnx.checker.check_model(trial.folder / "board.onnx", full_check=True)
    error = trial.error_of_model("board.onnx", model, shapes)
    require(error < FP32, f"the export differs from the model by {error:.1e}")
    trial.notes.append(f"export {error:.0e}")


def yolo_model(form: str, trial: Trial) -> str:
    model = trial.model("yolov4_tiny")
    if form == "darknet":
        write_darknet_form(trial.folder / model, trial.folder / "darknet.onnx")
        return "darknet.onnx"
    return model


def typed_for_dla(trial: Trial, model: str, flags: str) -> None:
    log = trial.ingotexec_and_save(f"--onnx={model} {flags}", "--exportOnnx=board.onnx")
    require(log.count("[DlaLayer]") == 1 and "simulated" in log, "the log does not show one simulated piece")
    require_pieces(trial, 1)
    trial.check_engine(model, FP16)
    check_export(trial, model)


def yolo(form: str, trial: Trial) -> None:
    typed_for_dla(trial, yolo_model(form, trial), YOLO_FLAGS)


def fcn(trial: Trial) -> None:
    typed_for_dla(trial, trial.model("fcn_resnet18"), f"--fp16 {ON_DLA}")


def calibrated_yolo(form: str, trial: Trial) -> None:
    model = yolo_model(form, trial)
    data = trial.write_samples(model, 8)
    flags = ["--target", "dla:orin", "--precision", "int8", "--data", data, "--export-onnx", "board.onnx"]
    log = trial.ingot("build", model, "-o", "m.trt", *flags)
    share = trial.report()["precision"]["work_share"].get("int8", 0)
    require(share > 0.5, f"only {share:.0%} of the arithmetic is INT8")
    require_pieces(trial, 1)
    trial.notes.append(f"{share:.0%} INT8")
    trial.check_engine(model, INT8)
    check_export(trial, model)
    # The command for the board, with the exported model and its cache, gives as good an engine here.
    [for_board] = re.findall(r"^\s*trtexec (.*)$", log, re.MULTILINE)
    trial.ingotexec(f"{for_board} --skipInference")
    trial.check_engine(model, INT8, engine="model.engine")


def fcn_through(interface: str, trial: Trial) -> None:
    model = trial.model("fcn_resnet18")
    builds: dict[str, Callable[[], str]] = {
        "ingot": lambda: trial.ingot("build", model, "-o", "m.trt", "--target", "dla:orin", "--precision", "fp16"),
        "python": lambda: trial.python("-c", OWN_PYTHON),
        "python-tensorrt": lambda: trial.python("-c", TENSORRT_PYTHON),
        "c++": lambda: trial.execute(trial.program("own_api"), model, "m.trt", "dla:orin"),
        "c++-nvinfer": lambda: trial.execute(trial.program("tensorrt_build"), model, "m.trt", "dla"),
    }
    builds[interface]()
    require_pieces(trial, 1)
    trial.check_engine(model, FP16)


def classifier(name: str, trial: Trial) -> None:
    model = trial.model(name)
    flags = ["--target", "dla:orin", "--shape", "input=1x3x224x224", "--export-onnx", "board.onnx"]
    trial.ingot("build", model, "-o", "m.trt", *flags)
    if name == "vit_b16":
        moved = trial.report()["plans"][0]["moved"]
        shown = trial.ingot("inspect", "m.trt")
        require(bool(moved) and all(node["reason"] in shown for node in moved), "the report lacks a refusal's reason")
        trial.notes.append(f"{len(moved)} nodes fall back, for {len({node['reason'] for node in moved})} reasons")
    else:
        require_pieces(trial, 1)
    trial.check_engine(model, FP16, ONE_IMAGE)
    check_export(trial, model, ONE_IMAGE)


def random_failures(trial: Trial) -> None:
    log = trial.execute(trial.program("test_dla"), "--gtest_filter=DlaFallback.*")
    require("[       OK ] DlaFallback." in log, "the test did not run")


SCRIPTS = "tests/python/test_tensorrt.py"
CHECKS: dict[str, Callable[[Trial], None]] = {
    **{f"trtexec/vanishing-{flag}": partial(vanishing, flag) for flag in ("best", "fp16", "int8")},
    "trtexec/osnet": osnet,
    "trtexec/qatm": qatm,
    "trtexec/loaded": loaded,
    "api/python-8": partial(python_tests, f"{SCRIPTS} style_of_8"),
    "api/python-10": partial(python_tests, f"{SCRIPTS} style_of_10"),
    "api/same-engine": partial(python_tests, f"{SCRIPTS} same_engine"),
    "api/polygraphy": partial(python_tests, "tests/python/test_polygraphy.py"),
    "api/nvinfer": nvinfer_example,
    "api/packages": partial(python_tests, "tests/packages"),
    **{f"dla/yolov4_tiny-{form}": partial(yolo, form) for form in ("exported", "darknet")},
    **{f"dla/yolov4_tiny-{form}-int8": partial(calibrated_yolo, form) for form in ("exported", "darknet")},
    "dla/fcn_resnet18": fcn,
    **{
        f"dla/fcn_resnet18-{interface}": partial(fcn_through, interface)
        for interface in ("ingot", "python", "python-tensorrt", "c++", "c++-nvinfer")
    },
    **{f"dla/{name}": partial(classifier, name) for name in ("mobilenet_v2", "resnet50", "vit_b16")},
    "dla/random-failures": random_failures,
    **shape_checks.CHECKS,
}
COLUMNS = "{:34} {:8} {:>8} {:>6} {:>8}  {}"


def run_check(name: str, args: argparse.Namespace) -> str:
    """Prints its row, and gives its verdict."""
    with tempfile.TemporaryDirectory() as scratch:
        trial, began, verdict = Trial(Path(scratch), args.models, args.ingot, args.timeout), time.monotonic(), "passed"
        try:
            CHECKS[name](trial)
        except (Failed, Skipped, onnx.checker.ValidationError) as stop:
            verdict = "skipped" if isinstance(stop, Skipped) else "FAILED"
            trial.notes.append(str(stop))
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
        (args.save / f"{name.replace('/', '-')}.log").write_text(trial.log)
    figures = ("-", "-") if trial.bound is None else (f"{trial.error:.1e}", f"{trial.bound:.0e}")
    seconds = f"{time.monotonic() - began:.0f}"
    print(COLUMNS.format(name, verdict, *figures, seconds, "; ".join(trial.notes)).rstrip(), flush=True)
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("models", type=Path, help="the folder that workloads.py wrote")
    add("checks", nargs="*", default=[""], help="only those whose names start so: trtexec, api, dla, shapes, dla/fcn")
    add("--save", type=Path, metavar="FOLDER", help="write each check's commands and their output there")
    add("--jobs", type=int, default=1, help="checks at a time; shapes/bert compares times, and wants the GPU alone")
    add("--timeout", type=float, default=900, help="seconds allowed to each command")
    add("--ingot", type=Path, default=default_program(), help="the program; the others lie beside it")
    args = parser.parse_args()
    for path in (args.models, args.ingot):
        if not path.exists():
            parser.error(f"{path} does not exist")
    if unknown := [word for word in args.checks if not any(name.startswith(word) for name in CHECKS)]:
        parser.error(f"no check starts with {shlex.join(unknown)}; there are {', '.join(CHECKS)}")

    print(COLUMNS.format("check", "verdict", "error", "bound", "seconds", "").rstrip(), flush=True)
    chosen = [name for name in CHECKS if name.startswith(tuple(args.checks))]
    with ThreadPoolExecutor(args.jobs) as pool:
        verdicts = list(pool.map(partial(run_check, args=args), chosen))
    print(", ".join(f"{verdicts.count(verdict)} {verdict.lower()}" for verdict in ("passed", "FAILED", "skipped")))
    return 1 if "FAILED" in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())
