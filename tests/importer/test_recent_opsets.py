"""What onnx 1.21's node tests and ONNX Runtime are too old to judge, against NumPy."""

import numpy as np
import pytest


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected.astype(np.float32), rtol=1e-4, atol=1e-5, strict=True)


def silu(x, alpha=1):
    return x / (1 + np.exp(-alpha * x))


@pytest.mark.parametrize(
    ("attributes", "cap", "left", "right"),
    [
        ("is_causal = 1", 0, 99, 0),
        ("left_window_size = 2, right_window_size = 1", 0, 2, 1),
        ("softcap = 1.5, is_causal = 1, left_window_size = 0", 1.5, 0, 0),
    ],
)
def test_attention_counts_from_the_end_of_a_cache_and_zeroes_rows_without_keys(
    attributes, cap, left, right, parse, build, normal
):
    text = f"""g (float[n, 2, t, 4] q, float[n, 2, 8, 4] k, float[n, 2, 8, 4] v, int64[n] valid) => (float[] y) {{
        y = Attention<{attributes}>(q, k, v, , , , valid) }}"""
    q, k, v, valid = normal(2, 2, 5, 4), normal(2, 2, 8, 4), normal(2, 2, 8, 4), np.array([2, 7])
    ends = valid.reshape(2, 1, 1, 1)
    lead = np.arange(8) - (np.arange(5)[:, None] + ends - 5)
    scores = q @ k.swapaxes(2, 3) / 2
    weights = np.exp(cap * np.tanh(scores / cap) if cap else scores)
    weights *= (-left <= lead) & (lead <= right) & (np.arange(8) < ends)
    expected = weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-30)
    assert not expected[0, :, 0].any()
    assert_close(build(parse(text, 25)).run(q=q, k=k, v=v, valid=valid)["y"], expected)


@pytest.mark.parametrize(
    ("rule", "steps", "decays", "rates"),
    [("linear", "5", 0, 0), ("gated", "5", 6, 0), ("delta", "5", 0, 1), ("gated_delta", "t", 2, 2)],
)
def test_linear_attention_follows_its_recurrence(rule, steps, decays, rates, parse, build, normal):
    widths = {"q": 12, "k": 6, "v": 8, "decay": decays, "beta": rates}
    inputs = {name: normal(3, 5, width) / 2 for name, width in widths.items() if width}
    ports = ", ".join(f"float[n, {steps}, {widths[name]}] {name}" for name in inputs)
    gates = ("decay" if decays else "") + (", beta" if rates else "")
    text = f"""g ({ports}, float[n, 2, 3, 4] past) => (float[] y, float[] present) {{
        y, present = LinearAttention<q_num_heads = 4, kv_num_heads = 2, update_rule = "{rule}">(q, k, v, past
        {", " + gates if gates else ""}) }}"""
    past = normal(3, 2, 3, 4)
    state, rows = past.astype(float), []
    for step in range(5):
        now = {name: x[:, step] for name, x in inputs.items()}
        key, value = now["k"].reshape(3, 2, 1, 3), now["v"].reshape(3, 2, 1, 4)
        if decays:
            state = state * np.exp(now["decay"]).reshape(3, 2, -1, 1)
        if rates:
            value = (value - key @ state) * now["beta"].reshape(3, -1, 1, 1)
        state = state + key.swapaxes(2, 3) @ value
        rows.append((now["q"].reshape(3, 2, 2, 3) @ state).reshape(3, 16) / np.sqrt(3))
    outputs = build(parse(text, 27)).run(past=past, **inputs)
    assert_close(outputs["y"], np.stack(rows, 1))
    assert_close(outputs["present"], state)


def test_a_causal_convolution_gives_the_same_in_pieces_as_over_the_whole(parse, build, normal):
    x, w, b = normal(2, 3, 7), normal(3, 1, 4), normal(3)
    text = """g (float[n, 3, t] x, float[n, 3, 3] past) => (float[] y, float[] present) {
        y, present = CausalConvWithState<activation = "silu">(x, w, b, past) }"""
    engine = build(parse(text, 27, w=w, b=b))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (3, 0)]), 4, 2)
    expected = silu((windows * w).sum(-1) + b[:, None])
    state = np.zeros((2, 3, 3), np.float32)
    for piece in [slice(0, 1), slice(1, 6), slice(6, 7)]:
        outputs = engine.run(x=x[..., piece], past=state)
        assert_close(outputs["y"], expected[..., piece])
        state = outputs["present"]


def test_swiglu_and_space_to_depth_by_channel(parse, build, normal):
    text = """g (float[n, 3, 4, 6] a, float[n, 3, 4, 6] b) => (float[] y) {
        gated = SwiGLU<alpha = 0.5>(a, b) y = SpaceToDepth<blocksize = 2, mode = "CRD">(gated) }"""
    a, b = normal(2, 3, 4, 6), normal(2, 3, 4, 6)
    blocks = [(silu(a, 0.5) * b)[..., row::2, column::2] for row in range(2) for column in range(2)]
    assert_close(build(parse(text, 28)).run(a=a, b=b)["y"], np.stack(blocks, 2).reshape(2, 12, 2, 3))


def test_real_remainders_and_signed_shifts_at_their_edges(parse, build):
    text = """g (float[n] a, float[n] b, int8[m] x, int8[m] by) => (float[] rest, int8[] left, int8[] right) {
        rest = Mod(a, b) left = BitShift<direction = "LEFT">(x, by) right = BitShift<direction = "RIGHT">(x, by) }"""
    a, b = (grid.ravel() for grid in np.meshgrid(*[np.float32([0, -0.0, 1.5, -1.5, 4, -4, np.inf, -np.inf])] * 2))
    x, by = np.int8([-7, -7, -7, 65, 65, 65]), np.int8([1, 8, -1, 1, 8, -1])
    outputs = build(parse(text, 28)).run(a=a, b=b, x=x, by=by)
    with np.errstate(invalid="ignore"):
        # As text, which tells the two zeros apart.
        assert list(map(str, outputs["rest"])) == list(map(str, np.mod(a, b)))
    assert outputs["left"].tolist() == [-14, 0, 0, -126, 0, 0]
    assert outputs["right"].tolist() == [-4, -1, -1, 32, 0, 0]


def test_a_half_precision_range_is_counted_in_float32(parse, build):
    text = "g (float16 start, float16 limit, float16 delta) => (float16[] y) { y = Range(start, limit, delta) }"
    y = build(parse(text, 27)).run(start=np.float16(-40000), limit=np.float16(40000), delta=np.float16(7))["y"]
    np.testing.assert_array_equal(y, np.arange(-40000, 40000, 7).astype(np.float16), strict=True)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = Cast<to = 27>(x)", "float6e2m3 is not supported"),
        ("y = SwiGLU(x, row)", "to have the shape [1, 2, 4]"),
        ("y, s = LinearAttention<q_num_heads = 1, kv_num_heads = 1>(x, x, x)", "needs the input decay"),
        (
            'y, s = LinearAttention<q_num_heads = 1, kv_num_heads = 2, update_rule = "linear">(x, x, x)',
            "1 query heads cannot share 2 key heads",
        ),
        ("y = Attention<q_num_heads = 1, kv_num_heads = 1, left_window_size = -2>(x, x, x)", "must be -1 or more"),
    ],
)
def test_what_is_invalid_or_not_implemented_is_refused(nodes, words, parse, refusal):
    assert words in refusal(parse(f"g (float[1, 2, 4] x, float[1, 1, 4] row) => (float[] y) {{ {nodes} }}", 28))
