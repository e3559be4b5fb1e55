"""libingot_runtime.so, through the C API, in a process that has no other part of Ingot."""

import subprocess
import sys

import numpy as np
import pytest

RUN = """
import ctypes, sys
import numpy as np

library = ctypes.CDLL(sys.argv[1])
library.ingot_last_error.restype = ctypes.c_char_p

def call(name, *arguments):
    if getattr(library, name)(*arguments) != 0:
        sys.exit(library.ingot_last_error().decode())

engine, context = ctypes.c_void_p(), ctypes.c_void_p()
call("ingot_engine_load", b"digits.engine", ctypes.byref(engine))
call("ingot_context_create", engine, ctypes.byref(context))
images = np.load("images.npy")
logits = np.empty((len(images), 10), np.float32)
call("ingot_context_set_input_shape", context, b"image", (ctypes.c_int64 * 4)(*images.shape), ctypes.c_size_t(4))
for kind, name, array in ("input", b"image", images), ("output", b"logits", logits):
    call(f"ingot_context_bind_{kind}", context, name, array.ctypes, 0, ctypes.c_size_t(array.nbytes))
call("ingot_context_enqueue", context, None)
call("ingot_context_synchronize", context)
np.save("logits.npy", logits)
assert "nvrtc" not in open("/proc/self/maps").read()
"""


@pytest.fixture
def run_lean(ingot, digits_model, images):
    library = ingot.path.parent.parent / "lib/libingot_runtime.so"
    if not library.exists():
        pytest.skip("the lean runtime is not built")

    def run(target):
        ingot("build", digits_model, "-o", "digits.engine", "--target", target, "--optimization-level", 0)
        np.save("images.npy", images)
        return subprocess.run([sys.executable, "-c", RUN, library], capture_output=True, text=True)

    return run


def test_it_runs_an_engine(run_lean, images, digits_answer):
    result = run_lean("auto")
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(np.load("logits.npy"), digits_answer(images), atol=1e-4)


def test_it_refuses_an_engine_for_another_gpu(ingot, run_lean):
    ingot.require_nvrtc()
    other = "sm_75" if "sm_87," in ingot.attempt("doctor").stdout else "sm_87"
    result = run_lean(f"cuda:{other}")
    assert result.returncode == 1
    assert other in result.stderr and "this machine" in result.stderr
