import ingot
import numpy as np
import pytest


@pytest.fixture
def engine(gpu, write_model):
    text = "g (float[n,4] x, float[4] b) => (float[n,4] y) { y = Add(x, b) }"
    return ingot.build(write_model(text), shapes={"x": [(1, 4), (8, 4), (64, 4)]})


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


def test_pytorch_tensors_are_ordered_on_the_callers_stream(engine, torch):
    b = torch.arange(4.0, device="cuda")
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()):
        x = torch.zeros(8, 4, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(100_000_000)
            y = engine.run({"x": x.add_(5), "b": b})["y"]
            assert y.is_cuda and torch.equal(y, x + b)


def test_strides_and_host_inputs_are_converted_and_outputs_filled_in_place(engine, torch):
    x, y = torch.rand(4, 8, device="cuda").T, torch.empty(8, 4, device="cuda")
    assert engine.run({"x": x, "b": np.ones(4)}, outputs={"y": y})["y"] is y
    assert torch.equal(y, x + 1)


def test_wrong_types_and_output_arrays_are_refused(engine, torch):
    x, b = torch.rand(8, 4, device="cuda"), torch.rand(4, device="cuda")
    for inputs, output, words in [(x.half(), x, "float16"), (x, x[:4], "shape"), (x, x.reshape(4, 8).T, "dense")]:
        with pytest.raises(ValueError, match=words):
            engine.run({"x": inputs, "b": b}, outputs={"y": output})


def test_cupy_arrays_and_data_dependent_outputs(gpu, write_model):
    cupy = pytest.importorskip("cupy")
    engine = ingot.build(write_model("g (float[4] x) => (int64[1,n] z, float[4] y) { z = NonZero(x) y = Neg(x) }"))
    outputs = engine.run(cupy.asarray(np.float32([0, 1, 0, 2])))
    assert outputs["z"].get().tolist() == [[1, 3]] and outputs["y"].get().tolist() == [0, -1, 0, -2]


def test_any_dlpack_array(engine, torch):
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    x, b = torch.zeros(8, 4, device="cuda"), torch.rand(4, device="cuda")
    torch.cuda._sleep(100_000_000)
    y = engine.run({"x": Foreign(x.add_(5)), "b": Foreign(b)})["y"]
    assert torch.equal(torch.from_dlpack(y), x + b)
