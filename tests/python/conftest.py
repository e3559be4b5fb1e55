import ingot
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _isolated(workspace):
    pass


@pytest.fixture(scope="session")
def has_gpu():
    return ingot.machine_info()["gpu"] is not None


@pytest.fixture
def gpu(has_gpu):
    if not has_gpu:
        pytest.skip("needs a GPU")


class HostBuffer:
    def __init__(self, array):
        self.array = np.array(array)
        self.address = self.array.ctypes.data

    def read(self):
        return self.array


class GpuBuffer:
    def __init__(self, array):
        self.array = pytest.importorskip("cupy").asarray(array)
        self.address = self.array.data.ptr

    def read(self):
        return self.array.get()


@pytest.fixture
def buffer(has_gpu):
    """Makes a copy of an array in the memory that TensorRT's API takes here."""
    return GpuBuffer if has_gpu else HostBuffer
