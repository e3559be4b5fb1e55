"""Open extents that are 1 in a run."""

import json

import numpy as np
import pytest


def test_an_open_extent_broadcasts_when_a_run_makes_it_one(parse, build, normal):
    text = "g (float[n, 3] a, float[m, 3] b) => (float[] y) { y = Add(a, b) }"
    engine = build(parse(text), "--shape", "a=1x3:4x3:8x3", "--shape", "b=1x3:1x3:8x3")
    for rows in (1, 5):
        engine.matches_runtime(a=normal(5, 3), b=normal(rows, 3))
    assert "m to be 1 or n" in engine.refuses(a=normal(5, 3), b=normal(2, 3))


def test_so_does_a_data_dependent_one(parse, build):
    text = "g (float[3] x) => (float[] y) { c = Cast<to = 9>(x) kept = Compress(x, c) y = Add(kept, x) }"
    engine = build(parse(text))
    for x in ([0, 2, 0], [1, 2, 3]):
        engine.matches_runtime(x=np.float32(x))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Add(a, b)",
        "y = MatMul(a, b)",
        "r = Relu(a) s = Sub(r, b) y = Mul(s, a)",
        "c = Less(a, b) y = Where(c, b, a)",
    ],
)
def test_inputs_with_no_given_range_broadcast_either_way(nodes, parse, build, normal):
    engine = build(parse(f"g (float[n, 3, 3] a, float[m, 3, 3] b) => (float[] y) {{ {nodes} }}"))
    for n, m in [(5, 1), (1, 4), (2, 2)]:
        engine.matches_runtime(a=normal(n, 3, 3), b=normal(m, 3, 3))
    assert "to be 1 or" in engine.refuses(a=normal(2, 3, 3), b=normal(3, 3, 3))


def test_one_broadcasts_to_nothing(parse, build, normal):
    engine = build(parse("g (float[2, past] a, float[2, m] b) => (float[] y) { y = Add(a, b) }"))
    for past, m in [(0, 1), (1, 3), (3, 1)]:
        engine.matches_runtime(a=normal(2, past), b=normal(2, m))


def test_a_given_range_broadcasts_where_the_other_extent_cannot_be_one(parse, build, normal):
    engine = build(parse("g (float[n] x) => (float[] y) { y = Add(x, w) }", w=normal(3)), "--shape", "x=1:3:3")
    for length in (1, 3):
        engine.matches_runtime(x=normal(length))


def test_elsewhere_they_are_equal_and_the_message_gives_a_way_that_works(parse, build, normal, ingot_program):
    text = "g (float[n, 3] a, float[m, 3] b) => (float[] y) { p = MatMul(a, w) [join] y = Add(p, b) }"
    model = parse(text, w=normal(3, 3))
    message = build(model).refuses(a=normal(5, 3), b=normal(1, 3))
    assert "'join'" in message
    assert "for m = 1 to broadcast, build with these shapes as the opt shapes of a profile" in message
    assert "gather" not in json.loads(ingot_program("inspect", "model.onnx", "--json").stdout)["op_counts"]

    one_way = ["--shape", "a=1x3:5x3:8x3", "--shape", "b=1x3:1x3:8x3"]
    other_way = ["--shape", "a=1x3:1x3:8x3", "--shape", "b=1x3:5x3:8x3"]
    engine = build(model, *one_way, *other_way)
    for n, m in [(5, 1), (1, 4), (2, 2)]:
        engine.matches_runtime(a=normal(n, 3), b=normal(m, 3))
