"""Indices that are out of range."""

import json

import numpy as np
import pytest

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
LOOKUP = "g (int64[n, tokens] i) => (float[] y) { [lookup] y = Gather(table, i) }"


@pytest.mark.parametrize("target", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("node", "valid", "wrong"),
    [
        ("Gather(x, i)", [[-4, 3]], 4),
        ("Gather<axis = 1>(x, i)", [[-3, 2]], -4),
        ("GatherElements<axis = 1>(x, i)", [[-3, 2]], 3),
        ("GatherND(x, i)", [[3, 2]], 3),
        ("ScatterElements(x, i, pair)", [[-4, 3]], 2**40),
        ("ScatterND(x, i, single)", [[-4, -3]], -4),
    ],
)
def test_the_error_names_the_node_and_the_index(node, valid, wrong, target, parse, build):
    text = f"g (float[n, 3] x, int64[1, 2] i) => (float[] y) {{ [pick] y = {node} }}"
    engine = build(parse(text, pair=np.float32([[7, 8]]), single=np.float32([9])), target=target)
    engine.matches_runtime(x=TABLE, i=np.int64(valid))
    message = engine.refuses(x=TABLE, i=np.int64([[valid[0][0], wrong]]))
    for words in ("'pick'", f"index {wrong}, at [0, 1] of the indices", "'x'"):
        assert words in message


@pytest.mark.parametrize(
    ("shape", "node", "valid", "wrong"),
    [
        ([2, 3], "NegativeLogLikelihoodLoss<ignore_index = -100>(x, i)", [-100, 2], 3),
        ([2, 1, 4, 4], "RoiAlign(x, regions, i)", [0, 1], -1),
        ([3, 2], "ReverseSequence(x, i)", [1, 3], 4),
    ],
)
def test_other_operators_check_their_indices_too(shape, node, valid, wrong, parse, build, normal):
    text = f"g (float{shape} x, int64[2] i) => (float[] y) {{ y = {node} }}"
    engine = build(parse(text, regions=np.float32([[0, 0, 2, 2], [1, 1, 3, 3]])))
    engine.matches_runtime(x=normal(*shape), i=np.int64(valid))
    assert f"index {wrong}" in engine.refuses(x=normal(*shape), i=np.int64([valid[0], wrong]))


def test_the_gpu_checks_an_input_from_host_memory(parse, build_for_emulated_gpu):
    engine = build_for_emulated_gpu(parse(LOOKUP, table=TABLE))
    engine.matches_runtime(i=np.int64([[0, 3], [-4, 1]]))
    message = engine.refuses(i=np.int64([[0, 3], [4, 1]]))
    for words in ("input 'i'", "'lookup'", "index 4, at [1, 0]", "takes -4 to 3"):
        assert words in message


def test_the_gpu_keeps_computed_indices_inside_their_tensor(parse, build_for_emulated_gpu):
    text = """g (float[2, 3] x, int64[2, 2] given, float[2] u) => (float[] a, float[] b, float[] c) {
        i = Neg(given) a = GatherElements<axis = 1>(x, i) b = GatherND(x, i) c = ScatterND(x, i, u) }"""
    outputs = build_for_emulated_gpu(parse(text)).run(
        x=np.float32([[1, 2, 3], [4, 5, 6]]), given=-np.int64([[2**62, -(2**62)], [-9, 9]]), u=np.float32([7, 8])
    )
    assert outputs["a"].tolist() == [[3, 1], [4, 6]]
    assert outputs["b"].tolist() == [4, 3]
    assert outputs["c"].tolist() == [[1, 2, 8], [7, 5, 6]]


def test_indices_that_follow_from_shapes_limit_the_shapes_and_leave_no_node(parse, build, ingot_program, normal):
    text = """g (float[n, tokens] x) => (float[] y) {
        s = Shape(x) length = Gather(s, one) end = Add(length, one) i = Range(one, end, one) y = Gather(table, i) }"""
    engine = build(parse(text, table=TABLE, one=np.array(1)))
    engine.matches_runtime(x=normal(1, 3))
    assert "tokens from 1 to 3" in engine.refuses(x=normal(1, 4))
    assert "check_indices" not in json.loads(ingot_program("inspect", "model.onnx", "--json").stdout)["op_counts"]


def test_checks_do_not_keep_equal_gathers_apart(parse, build, ingot_program):
    text = """g (float[4, 3] x, int64[2] i) => (float[] y) {
        p = Relu(x) q = Relu(x) a = Gather(p, i) b = Gather(q, i) y = Mul(a, b) }"""
    build(parse(text)).matches_runtime(x=TABLE, i=np.int64([3, 0]))
    assert json.loads(ingot_program("inspect", "model.onnx", "--json").stdout)["op_counts"]["gather"] == 1


def test_made_up_inputs_stay_in_range_behind_an_offset(parse, build, ingot_program, normal):
    text = "g (int64[64, 2] i) => (float[] y) { shifted = Add(i, starts) y = Gather(table, shifted) }"
    build(parse(text, table=normal(100, 8), starts=np.int64([0, 90])), "--precision", "fp16")
    ingot_program("bench", "model.engine", "--seconds", "0.01")
