import json

import numpy as np
import pytest


@pytest.fixture
def inspect(ingot_program):
    return lambda *flags: json.loads(ingot_program("inspect", "model.onnx", "--json", *flags).stdout)


def test_arithmetic_on_shapes_leaves_no_nodes(parse, build, normal, inspect):
    engine = build(
        parse("""g (float[n, 6, w] x) => (float[] y) {
            s = Shape(x) f = Cast<to = 1>(s) factor = Constant<value_floats = [1.0, 0.5, 2.0]>()
            m = Mul(f, factor) r = Floor(m) t = Cast<to = 7>(r) y = Reshape(x, t) }""")
    )
    engine.matches_runtime(x=normal(2, 6, 5))
    report = inspect()
    assert report["outputs"][0]["shape"] == ["n", "3", "2*w"]
    assert report["node_count"] == 1


@pytest.mark.parametrize("step", [1, 3, -1, -2])
def test_slice_bounds_that_a_run_gives(step, parse, build, normal):
    text = "g (float[n] x, int64[1] a, int64[1] b) => (float[] y) { y = Slice(x, a, b, axes, steps) }"
    engine = build(parse(text, axes=np.int64([0]), steps=np.int64([step])))
    for start, end in [(1, -2), (-3, 2**62), (5, -(2**63)), (-99, 99), (99, 0)]:
        engine.matches_runtime(x=normal(7), a=np.int64([start]), b=np.int64([end]))


def test_slice_bounds_whose_sign_depends_on_shapes(parse, build, normal):
    text = """g (float[n] x, float[m] other) => (float[] y) {
        s = Shape(other) a = Sub(s, four) y = Slice(x, a, end) }"""
    engine = build(parse(text, four=np.int64([4]), end=np.int64([2**63 - 1])))
    for length in (1, 4, 6, 30):
        engine.matches_runtime(x=normal(7), other=normal(length))


def test_an_input_carries_a_shape(parse, build, normal):
    engine = build(parse("g (float[n, 6] x, int64[3] s) => (float[] y) { r = Reshape(x, s) y = Softmax(r) }"))
    for shape in ([0, 2, -1], [-1, 1, 4], [3, 4, 2]):
        engine.matches_runtime(x=normal(4, 6), s=np.int64(shape))
    assert "24" in engine.refuses(x=normal(4, 6), s=np.int64([5, 2, 2]))


def test_data_dependent_extents_flow_on_and_may_be_zero(parse, build):
    engine = build(
        parse("""g (float[n] x) => (float[] y, int64[] count) {
            i = NonZero(x) t = Transpose(i) g = GatherND(x, t) y = Concat<axis = 0>(g, x) count = Shape(g) }""")
    )
    for x in ([0, 2, 0, 5], [0, 0]):
        engine.matches_runtime(x=np.float32(x))


POSITIONS = """g (float[n, tokens] x) => (float[] y) {
    zero = Constant<value_ints = [0]>() s = Shape<start = 1>(x) p = Slice(table, zero, s) y = Add(x, p) }"""
BAKED = "g (float[batch, 4, 3] x) => (float[] y) { [flatten] y = Reshape(x, target) }"


def test_a_default_range_is_narrowed_to_what_the_model_allows(parse, build, normal):
    engine = build(parse(POSITIONS, table=normal(50)))
    engine.matches_runtime(x=normal(2, 50))
    message = engine.refuses(x=normal(2, 51))
    assert "1 to 50" in message
    assert "the model itself sets this limit" in message


def test_a_profile_past_that_is_refused_with_the_sizes_that_work(parse, refusal, normal):
    assert "tokens from 1 to 50" in refusal(parse(POSITIONS, table=normal(50)), "--shape", "x=1x1:1x8:1x64")


def test_a_baked_batch_size_is_named(parse, build, refusal, normal):
    model = parse(BAKED, target=np.int64([2, 12]))
    message = refusal(model, "--shape", "x=1x4x3:2x4x3:8x4x3")
    for words in ("'flatten'", "'target' = [2, 12]", "batch = 2"):
        assert words in message
    build(model).matches_runtime(x=normal(2, 4, 3))


def test_opt_shapes_that_do_not_divide_are_refused(parse, refusal):
    model = parse("g (float[n] x) => (float[] y) { y = Reshape(x, target) }", target=np.int64([-1, 8]))
    assert "32 or 24" in refusal(model, "--shape", "x=8:30:64")


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        (["c=1x3"], "its inputs are 'a', 'b'"),
        (["a=1x4"], "[n, 3]"),
        (["a=1x3x1"], "give 2 extents"),
        (["a=2x3", "b=5x3"], "'n' was given as 2 for input 'a', but as 5 for input 'b'"),
    ],
)
def test_profiles_must_fit_the_inputs(shapes, words, parse, refusal):
    model = parse("g (float[n, 3] a, float[n, 3] b) => (float[] y) { y = Add(a, b) }")
    assert words in refusal(model, *(word for shape in shapes for word in ("--shape", shape)))


def test_an_initializer_listed_as_an_input_is_a_weight_and_nodes_need_no_order(parse, build):
    model = parse("g (float[2] x, float[2] w) => (float[] y) { y = Relu(s) s = Add(x, w) }", w=np.float32([1, -9]))
    assert build(model).run(x=np.float32([1, 2]))["y"].tolist() == [2, 0]


def test_squeeze_without_axes_says_why_an_open_extent_cannot_be_one(parse, build, refusal, normal):
    model = parse("g (float[batch, 3, 1] x) => (float[] y) { [pool] y = Squeeze(x) }")
    engine = build(model)
    engine.matches_runtime(x=normal(2, 3, 1))
    for message in (engine.refuses(x=normal(1, 3, 1)), refusal(model, "--shape", "x=1x3x1:2x3x1:4x3x1")):
        assert "node 'pool'" in message
        assert "give it axes" in message
    build(model, "--shape", "x=1x3x1").matches_runtime(x=normal(1, 3, 1))


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_every_kind_of_constant_slice_bound_on_an_open_axis(step, parse, build, normal):
    bounds = {"far_back": -(2**62), "back": -4, "last": -1, "first": 0, "front": 3, "far": 2**62}
    pairs = [(start, end) for start in bounds for end in bounds]
    ports = ", ".join(f"float[] {start}_to_{end}" for start, end in pairs)
    nodes = " ".join(f"{start}_to_{end} = Slice(x, {start}, {end}, first, step)" for start, end in pairs)
    weights = {name: np.int64([value]) for name, value in {**bounds, "step": step}.items()}
    engine = build(parse(f"g (float[n] x) => ({ports}) {{ {nodes} }}", **weights))
    for length in (1, 3, 4, 9):
        engine.matches_runtime(x=normal(length))


def test_a_long_chain_of_slices_keeps_a_short_shape(parse, build, normal):
    nodes = " ".join(f"x{i + 1} = Slice(x{i}, one, last)" for i in range(40))
    engine = build(parse(f"g (float[n] x0) => (float[] x40) {{ {nodes} }}", one=np.int64([1]), last=np.int64([-1])))
    for length in (5, 99):
        engine.matches_runtime(x0=normal(length))


def decoder(new, past, cache="cache"):
    """Like transformers' decoders, it looks up its mask at each position, so that no equality of shapes is implied."""
    return f"""g (float[b, {new}, 8] x, float[b, length] mask, float[b, 2, {past}, 4] {cache}) => (float[] y) {{
        zero = Constant<value_int = 0>() one = Constant<value_int = 1>() two = Constant<value_int = 2>()
        xs = Shape(x) cs = Shape({cache}) n = Gather(xs, one) p = Gather(cs, two) total = Add(n, p)
        counted = Range(zero, total, one) places = Abs(counted) seen = Gather<axis = 1>(mask, places)
        t = Transpose(seen) y = MatMul(seen, t) }}"""


@pytest.mark.parametrize(
    ("text", "flags", "length"),
    [
        (decoder("new", "past_length"), [], 255),
        (decoder("1", "past_length"), [], 128),
        (decoder("s0", "s1", "past_keys"), [], 352),
        (decoder("new", "past_length"), ["--shape", "x=1x3x8", "--shape", "cache=1x2x500x4"], 503),
    ],
    ids=["prompt", "one token", "numbered axes", "given shapes"],
)
def test_a_decoders_mask_is_tuned_for_its_cache_and_new_tokens(text, flags, length, parse, build, ingot_program):
    build(parse(text), "--precision", "fp16", *flags, target="reference")
    assert f"tuned for 1x{length}\n" in ingot_program("inspect", "model.onnx", *flags).stdout


def test_an_encoders_mask_keeps_its_own_length(parse, build, ingot_program):
    build(parse(decoder("new", "past").replace("g (", "g (float[b, source] encoder_mask, ")))
    shown = ingot_program("inspect", "model.onnx").stdout.splitlines()
    assert [line.split()[-1] for line in shown if "mask " in line] == ["1x128", "1x255"]


def test_a_made_up_input_that_fails_is_named_as_the_cause(parse, refusal):
    message = refusal(parse(decoder("new", "earlier")), "--precision", "fp16")
    assert "made-up input" in message and "--data" in message
