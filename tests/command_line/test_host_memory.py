"""--host-memory against the peak that the system saw."""

import re
import subprocess
import sys

import numpy as np
import pytest

import onnx
from onnx import TensorProto, helper, numpy_helper

# A child's peak starts at its parent's, so the parent is a bare interpreter rather than pytest.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss / 1024)
"""


def build(ingot, *flags):
    command = [sys.executable, "-S", "-c", MEASURE, ingot.path, "build", "model.onnx", "-o", "model.engine", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    status, peak_mib = result.stdout.split()[-2:]
    return int(status), float(peak_mib), result.stderr


def write_products(layers, width, rows, external=False):
    weights = np.random.default_rng(0).standard_normal((layers, width, width), np.float32) / np.float32(width**0.5)
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"]) for i in range(layers)]
    nodes += [helper.make_node("Tanh", [f"p{i}"], [f"x{i + 1}"]) for i in range(layers)]
    ports = [[helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [rows, width])] for i in (0, layers)]
    constants = [numpy_helper.from_array(array, f"w{i}") for i, array in enumerate(weights)]
    graph = helper.make_graph(nodes, "products", *ports, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "model.onnx", save_as_external_data=external)


@pytest.mark.parametrize("external", [False, True])
def test_the_budget_that_a_refusal_asks_for_is_kept(ingot, external):
    write_products(64, 512, 4, external)
    flags = ["--target", "reference", "--precision", "fp16"]
    budget = 1
    for _ in range(4):  # It learns more of the model at each step.
        status, peak_mib, errors = build(ingot, *flags, "--host-memory", f"{budget}M")
        if status == 0:
            break
        budget = int(re.search(r"raise the budget to (\d+)M", errors)[1])
    assert status == 0 and peak_mib <= budget


def test_activations_never_take_a_build_over_its_budget(ingot):
    write_products(3, 16, 1 << 17)
    flags = ["--target", "reference", "--precision", "fp16"]
    free_peak_mib = build(ingot, *flags)[1]
    statuses = []
    for budget in (round(share * free_peak_mib) for share in (0.5, 0.7, 0.9, 1.5)):
        status, peak_mib, errors = build(ingot, *flags, "--host-memory", f"{budget}M")
        assert peak_mib <= budget
        assert status == 0 or "of host memory" in errors
        statuses.append(status)
    assert (statuses[0], statuses[-1]) == (1, 0)
