import json
import subprocess
import sys
from pathlib import Path

import ingot
import ingot.tensorrt as trt
import numpy as np
import pytest


class Recorder(trt.ILogger):
    def __init__(self):
        trt.ILogger.__init__(self)
        self.errors = ""

    def log(self, severity, msg):
        if severity <= trt.Logger.ERROR:
            self.errors += msg + "\n"


class Job:
    """The opening lines of every TensorRT script."""

    def __init__(self, model, batches=None):
        self.logger = Recorder()
        self.builder = trt.Builder(self.logger)
        self.network = self.builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
        self.config = self.builder.create_builder_config()
        assert trt.OnnxParser(self.network, self.logger).parse_from_file(str(model))
        if batches:
            self.config.add_optimization_profile(self.profile(*batches))

    def profile(self, least, tuned, most):
        profile = self.builder.create_optimization_profile()
        profile.set_shape("image", min=(least, 1, 8, 8), opt=(tuned, 1, 8, 8), max=(most, 1, 8, 8))
        return profile

    def engine(self):
        serialized = self.builder.build_serialized_network(self.network, self.config)
        assert serialized is not None, self.logger.errors
        return trt.Runtime(self.logger).deserialize_cuda_engine(serialized)


class Calibrator(trt.IInt8EntropyCalibrator2):
    def __init__(self, batches, cache=None):
        trt.IInt8EntropyCalibrator2.__init__(self)
        self.batches, self.cache = iter(batches), cache

    def get_batch(self, names):
        self.batch = next(self.batches, None)
        return self.batch and [self.batch.address]

    def read_calibration_cache(self):
        return self.cache

    def write_calibration_cache(self, cache):
        self.cache = bytes(cache)


def error_of(got, answer):
    return np.linalg.norm(got - answer) / np.linalg.norm(answer)


def test_a_script_in_the_style_of_10(digits_model, images, digits_answer, buffer):
    job = Job(digits_model, (1, 2, 8))
    job.config.set_flag(trt.BuilderFlag.FP16)
    job.config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 1 << 28)
    engine = job.engine()
    assert [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)] == ["image", "logits"]
    assert engine.get_tensor_mode("logits") == trt.TensorIOMode.OUTPUT
    assert engine.get_tensor_profile_shape("image", 0)[2] == (8, 1, 8, 8)

    context = engine.create_execution_context()
    assert context.get_tensor_shape("logits") == [-1, 10] and context.infer_shapes() == ["image"]
    assert context.set_input_shape("image", images.shape)
    x = buffer(images)
    y = buffer(np.zeros(context.get_tensor_shape("logits"), trt.nptype(engine.get_tensor_dtype("logits"))))
    assert context.set_tensor_address("image", x.address) and context.set_tensor_address("logits", y.address)
    assert context.execute_async_v3(stream_handle=0)
    assert error_of(y.read(), digits_answer(images)) < 1e-2


def test_a_script_in_the_style_of_8_with_a_calibrator(digits_model, images, digits_answer, buffer):
    job = Job(digits_model, (1, 2, 8))
    job.config.max_workspace_size = 1 << 28
    job.config.set_flag(trt.BuilderFlag.INT8)
    job.config.set_calibration_profile(job.profile(4, 4, 4))
    job.config.int8_calibrator = calibrator = Calibrator(buffer(images * scale) for scale in (0.9, 1, 1.1))
    with job.builder.build_engine(job.network, job.config) as engine, engine.create_execution_context() as context:
        assert [engine.binding_is_input(name) for name in engine] == [True, False]
        assert engine["logits"] == 1 and engine[0] == "image" and engine.get_binding_index("nothing") == -1
        assert context.set_binding_shape(0, images.shape)
        x, y = buffer(images), buffer(np.zeros(trt.volume(context.get_binding_shape(1)), np.float32))
        assert context.execute_async_v2(bindings=[x.address, y.address], stream_handle=0)
        report = engine.ingot_engine.report["precision"]
        assert report["samples"] == 6 and report["work_share"]["int8"] > 0
        assert error_of(y.read(), digits_answer(images).ravel()) <= report["tolerance"]

    assert calibrator.cache.startswith(b"TRT-") and b"\nimage: " in calibrator.cache
    job.config.int8_calibrator = Calibrator(map(lambda _: pytest.fail("the cache suffices"), [0]), calibrator.cache)
    assert job.engine().ingot_engine.report["precision"]["work_share"]["int8"] > 0


def test_an_exception_in_a_calibrator_fails_the_build_and_is_shown(digits_model, images, buffer):
    job = Job(digits_model, (4, 4, 4))
    job.config.set_flag(trt.BuilderFlag.INT8)
    job.config.int8_calibrator = Calibrator(buffer(images * (1 / n)) for n in (1, 0))
    assert job.builder.build_serialized_network(job.network, job.config) is None
    assert "ZeroDivisionError" in job.logger.errors


def test_a_network_can_be_walked_and_edited(digits_model, images, digits_answer):
    job = Job(digits_model)
    network = job.network
    source = network.get_input(0)
    assert (source.name, source.shape, source.dtype) == ("image", (-1, 1, 8, 8), trt.float32)
    source.shape, source.name, source.dtype = (4, 1, 8, 8), "pixels", trt.float16
    assert network.get_output(0).shape == (4, 10) and (1,) + source.shape + (2,) == (1, 4, 1, 8, 8, 2)  # noqa: RUF005
    first = next(layer for layer in network if layer.type == trt.LayerType.CONVOLUTION)
    assert first.get_input(0) is source and first.get_output(0).shape == (4, 16, 8, 8)
    network.mark_output(first.get_output(0))
    first.get_output(0).name, first.name, first.precision = "features", "stem", trt.float32
    job.config.set_flag(trt.BuilderFlag.FP16)

    engine = job.engine()
    assert engine.get_tensor_shape("pixels") == (4, 1, 8, 8) and engine.get_tensor_dtype("pixels") == trt.float16
    outputs = engine.ingot_engine.run({"pixels": images})
    assert outputs["features"].shape == (4, 16, 8, 8) and error_of(outputs["logits"], digits_answer(images)) < 1e-2
    layers = json.loads(engine.create_engine_inspector().get_engine_information(trt.LayerInformationFormat.JSON))
    assert "fp32" in {layer["Precision"] for layer in layers["Layers"] if "[ONNX Layer: stem]" in layer["Metadata"]}


def test_settings_on_all_layers_pass_over_those_that_compute_nothing(write_model):
    nodes = """s = Shape(x) a = Conv(x, w) b = Identity(a) c = local.Twice(b) d = Conv(c, w) y = Reshape(d, s)
        unused = Neg(a)"""
    text = f"g (float[1,2,4,4] x) => (float[1,2,4,4] y) <float[2,2,1,1] w = {{1,2,3,4}}> {{ {nodes} }}"
    function = '<domain: "local", opset_import: ["" : 17]> Twice (p) => (q) { q = Add(p, p) }'
    job = Job(write_model(f"{text} {function}"))
    job.config.default_device_type = trt.DeviceType.DLA  # There, even a machine without a GPU computes in FP16.
    job.config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    for layer in job.network:
        layer.precision = trt.float32
        assert layer.get_output(0).set_dynamic_range(-200, 200)
    moved = job.engine().ingot_engine.report["plans"][0]["moved"]
    pinned = {node["name"] for node in moved if "kept in float32" in node["reason"]}
    assert pinned == {"Conv_1", "Twice_3/Add_0", "Conv_4"}
    unused = job.network[-1].get_output(0)
    job.network.mark_output(unused)
    assert unused.shape == (1, 2, 4, 4) and job.engine().get_tensor_shape("unused") == unused.shape


def test_output_allocator_and_profiler(write_model, buffer):
    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name, memory, size, alignment):
            buffers[tensor_name] = buffer(np.zeros(size, np.uint8))
            return buffers[tensor_name].address

        def notify_shape(self, tensor_name, shape):
            shapes[tensor_name] = shape

    class Profiler(trt.IProfiler):
        def report_layer_time(self, layer_name, ms):
            times.append(ms)

    buffers, shapes, times = {}, {}, []
    engine = Job(write_model("g (float[4] x) => (int64[1,n] z, float[4] y) { z = NonZero(x) y = Neg(x) }")).engine()
    context, x = engine.create_execution_context(), buffer(np.float32([0, 1, 0, 2]))
    context.profiler = Profiler()
    context.set_tensor_address("x", x.address)
    assert context.set_output_allocator("z", Allocator()) and context.set_output_allocator("y", Allocator())
    assert context.execute_async_v3(0)
    assert shapes == {"z": (1, 2), "y": (4,)} and len(times) == engine.num_layers
    assert buffers["z"].read().view(np.int64).tolist() == [1, 3]
    assert buffers["y"].read().view(np.float32).tolist() == [0, -1, 0, -2]


def test_a_timing_cache_goes_round(digits_model, has_gpu):
    job = Job(digits_model, (1, 1, 1))
    job.config.set_timing_cache(job.config.create_timing_cache(b""), ignore_mismatch=False)
    first = bytes(job.engine().serialize())
    with job.config.get_timing_cache().serialize() as saved:
        merged = job.config.create_timing_cache(b"")
        assert saved.nbytes > 0 or not has_gpu  # Only the GPU's tactics are timed.
        assert merged.combine(job.config.create_timing_cache(saved), ignore_mismatch=False)
    job.config.set_timing_cache(merged, ignore_mismatch=False)
    assert bytes(job.engine().serialize()) == first


def test_the_dla_is_simulated_and_follows_a_layers_device(digits_model):
    job = Job(digits_model, (1, 1, 1))
    assert [layer.name for layer in job.network if not job.config.can_run_on_DLA(layer)] == ["/head/head.2/Flatten"]
    job.config.default_device_type = trt.DeviceType.DLA
    assert job.builder.build_serialized_network(job.network, job.config) is None
    assert "dla:orin cannot run" in job.logger.errors
    job.config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    job.config.set_device_type(job.network.get_layer(0), trt.DeviceType.GPU)
    Path("dla.engine").write_bytes(job.builder.build_serialized_network(job.network, job.config))
    (plan,) = ingot.load("dla.engine").report["plans"]
    assert any(stage["simulates"] == "dla:orin" for stage in plan["stages"])
    assert plan["moved"][0]["reason"] == "it was asked to run elsewhere"


def test_a_piece_too_small_for_the_dla_stays_off_it(write_model):
    job = Job(write_model("g (float[1,2,4,4] x) => (float[1,2,4,4] y) { a = Relu(x) y = Tanh(a) }"))
    job.config.default_device_type = trt.DeviceType.DLA
    job.config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    assert "repay" in job.engine().ingot_engine.report["plans"][0]["moved"][0]["reason"]


def test_failures_are_logged_or_explained(digits_model):
    job = Job(digits_model, (1, 1, 2))
    parser = trt.OnnxParser(job.builder.create_network(), job.logger)
    assert not parser.parse(b"not a model") and parser.num_errors == 1 and "ONNX" in str(parser.get_error(0))
    assert trt.Runtime(job.logger).deserialize_cuda_engine(b"not an engine") is None
    context = job.engine().create_execution_context()
    assert not context.set_input_shape("image", (3, 1, 8, 8)) and "1 to 2" in job.logger.errors
    assert context.set_input_shape("image", (2, 1, 8, 8)) and not context.execute_async_v3(0)
    with pytest.raises(AttributeError, match="deserialize_cuda_engine"):
        job.builder.build_serialized_network(job.network, job.config).create_execution_context()
    with pytest.raises(NotImplementedError, match="layer by layer"):
        job.network.add_concatenation([])
    with pytest.raises(TypeError, match="addresses, not arrays"):
        context.execute_v2([np.ones(1), np.ones(1)])
    with pytest.raises(TypeError, match="'rb'"):
        trt.Runtime(job.logger).deserialize_cuda_engine("model.engine")
    with pytest.raises(AttributeError, match="fp16_mode"):
        job.builder.fp16_mode = True
    with pytest.raises(AttributeError, match="stride"):
        job.network[0].stride = (2, 2)
    with pytest.raises(NotImplementedError, match="plugins"):
        trt.PluginField("stride", 1)
    job.config.set_flag(trt.BuilderFlag.REFIT)
    assert job.builder.build_engine(job.network, job.config) is None and "REFIT" in job.logger.errors


def test_host_and_short_buffers_are_refused_on_the_gpu(gpu, write_model):
    cupy = pytest.importorskip("cupy")
    job = Job(write_model("g (float[4000000] x) => (float[4000000] y) { y = Neg(x) }"))
    context = job.engine().create_execution_context()
    host, (good, short) = np.zeros(4000000, np.float32), map(cupy.cuda.Memory, (16000000, 4000))
    assert not context.execute_v2([host.ctypes.data, good.ptr]) and "'x'" in job.logger.errors
    assert not context.execute_v2([good.ptr, short.ptr]) and "'y'" in job.logger.errors


def test_a_command_can_import_tensorrt_at_a_chosen_version():
    script = "import tensorrt; from tensorrt import Builder; print(tensorrt.__version__, Builder.__module__)"
    command = [sys.executable, "-m", "ingot.tensorrt", "--version", "8.6.1", sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True).split() == ["8.6.1", "ingot.tensorrt.builder"]


@pytest.mark.parametrize("dla", [False, True])
def test_equal_options_give_the_same_engine_through_every_interface(ingot_program, ingotexec, digits_model, dla):
    shape, target = "4x1x8x8", "dla:orin" if dla else "auto"
    flags = ["--precision", "fp16", "--optimization-level", 0, "--shape", f"image={shape}", "--target", target]
    ingot_program("build", digits_model, "-o", "a", *flags)
    flags = ["--fp16", "--builderOptimizationLevel=0", f"--shapes=image:{shape}", "--skipInference"]
    ingotexec(f"--onnx={digits_model}", "--saveEngine=b", *flags, *["--useDLACore=0", "--allowGPUFallback"] * dla)
    in_cpp = type(ingot_program)(ingot_program.path.with_name("tensorrt_build"))
    in_cpp(digits_model, "c", "dla" if dla else "fp16", 4, 0)
    options = {"precision": "fp16", "optimization_level": 0, "shapes": {"image": (4, 1, 8, 8)}, "target": target}
    ingot.build(digits_model, **options).save("d")
    job = Job(digits_model, (4, 4, 4))
    job.config.set_flag(trt.BuilderFlag.FP16)
    job.config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    job.config.default_device_type = trt.DeviceType.DLA if dla else trt.DeviceType.GPU
    job.config.builder_optimization_level = 0
    Path("e").write_bytes(job.engine().serialize())
    assert [name for name in "bcde" if Path(name).read_bytes() != Path("a").read_bytes()] == []
