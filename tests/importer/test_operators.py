"""Modes and opsets that the node tests leave out, judged by ONNX Runtime on engines with open shapes."""

import numpy as np
import pytest

IMAGES = [(2, 4, 7, 9), (1, 4, 12, 6)]

# The opset, nodes from x [n, 4, h, w] to y, and the shapes of their random weights.
ON_IMAGES = {
    "softmax_flattens": (11, "y = Softmax<axis = 2>(x)", {}),
    "hardmax_flattens": (11, "y = Hardmax<axis = 1>(x)", {}),
    "slice_attributes": (9, "y = Slice<starts = [-5, 1], ends = [1000, -1], axes = [2, 3]>(x)", {}),
    "pad_attributes_crop": (10, "y = Pad<pads = [0, 0, -1, 2, 0, 1, 3, -2], value = 1.5>(x)", {}),
    "clip_attribute": (10, "y = Clip<min = -0.5>(x)", {}),
    "upsample_linear": (7, 'y = Upsample<mode = "linear", scales = [1.0, 1.0, 1.5, 2.0]>(x)', {}),
    "resize_10_mixed": (10, "s = Constant<value = float[4] {1, 1, 0.6, 1.7}>() y = Resize(x, s)", {}),
    "resize_odd_scale": (
        18,
        's = Constant<value_floats = [1.0, 1.0, 0.7, 1.3]>() y = Resize<mode = "linear">(x, , s)',
        {},
    ),
    "resize_odd_scale_corners": (
        18,
        """s = Constant<value_floats = [1.0, 1.0, 0.5, 1.5]>()
        y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , s)""",
        {},
    ),
    "same_upper_conv": (18, 'y = Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, k)', {"k": (3, 4, 4, 3)}),
    "same_lower_pool": (18, 'y = AveragePool<auto_pad = "SAME_LOWER", kernel_shape = [2, 3], strides = [2, 2]>(x)', {}),
    "ceil_pool": (
        18,
        "y = MaxPool<ceil_mode = 1, kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 0, 1]>(x)",
        {},
    ),
    "lp_pool": (18, "y = LpPool<p = 3, ceil_mode = 1, kernel_shape = [3, 2], strides = [2, 2]>(x)", {}),
    "pool_indices": (
        18,
        "m, i = MaxPool<kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 1, 1], dilations = [1, 2]>(x)"
        "y = Cast<to = 1>(i)",
        {},
    ),
    "pool_indices_by_column": (
        18,
        "m, i = MaxPool<kernel_shape = [2, 2], storage_order = 1>(x) y = Cast<to = 1>(i)",
        {},
    ),
    "grouped_transposed_conv": (
        18,
        "y = ConvTranspose<group = 2, strides = [2, 3], pads = [1, 0, 0, 2], output_padding = [1, 1]>(x, k, b)",
        {"k": (4, 3, 3, 3), "b": (6,)},
    ),
    "same_transposed_conv": (
        18,
        'y = ConvTranspose<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, k)',
        {"k": (4, 2, 3, 4)},
    ),
    "global_lp_pool": (18, "y = GlobalLpPool<p = 3>(x)", {}),
    "uneven_split": (18, "a, b = Split<axis = 2, num_outputs = 2>(x) y = Concat<axis = 2>(b, a)", {}),
    "einsum_chain": (18, 'y = Einsum<equation = "nc...,cd,de->...en">(x, a, b)', {"a": (4, 5), "b": (5, 3)}),
    "einsum_implicit": (18, 'y = Einsum<equation = "nchw,cbc">(x, a)', {"a": (4, 3, 4)}),
    "cubic_border_sample": (
        20,
        'y = GridSample<mode = "cubic", padding_mode = "reflection">(x, g)',
        {"g": (0, 3, 5, 2)},
    ),
    "edge_sample": (20, 'y = GridSample<padding_mode = "border", align_corners = 1>(x, g)', {"g": (0, 3, 5, 2)}),
    "roi_align_adaptive": (
        18,
        "r = Constant<value = float[3, 4] {-4, -3, 9, 30, 2, 2, 2.5, 3, -90, 1, 200, 8}>()"
        "i = Constant<value_ints = [0, 0, 0]>()"
        "y = RoiAlign<output_height = 2, output_width = 3, spatial_scale = 0.5>(x, r, i)",
        {},
    ),
    "max_roi_pool": (
        18,
        "r = Constant<value = float[2, 5] {0, 1, 0, 9, 7, 0, 4, 4, 30, 5}>()"
        "y = MaxRoiPool<pooled_shape = [2, 2], spatial_scale = 0.5>(x, r)",
        {},
    ),
    "sequence": (
        18,
        "s = SplitToSequence<axis = 1, keepdims = 0>(x) i = Constant<value_int = -2>() t = SequenceAt(s, i)"
        "e = SequenceErase(s) f = SequenceInsert(e, t, i) y = ConcatFromSequence<axis = -1, new_axis = 1>(f)",
        {},
    ),
}


@pytest.mark.parametrize("name", ON_IMAGES)
def test_on_images(name, parse, build, normal):
    opset, nodes, shapes = ON_IMAGES[name]
    # A leading zero stands for the batch, which makes the array an input.
    fed = {key: shape[1:] for key, shape in shapes.items() if shape[0] == 0}
    ports = "".join(f", float[n, {', '.join(map(str, shape))}] {key}" for key, shape in fed.items())
    weights = {key: normal(*shape) for key, shape in shapes.items() if key not in fed}
    engine = build(parse(f"g (float[n, 4, h, w] x{ports}) => (float[] y) {{ {nodes} }}", opset, **weights))
    for shape in IMAGES:
        engine.matches_runtime(x=normal(*shape), **{key: normal(shape[0], *rest) for key, rest in fed.items()})


@pytest.mark.parametrize("steps", ["5", "steps"])
@pytest.mark.parametrize(
    ("layer", "gates"),
    [
        ('RNN<activations = ["Affine", "ScaledTanh"], activation_alpha = [0.3, 0.4], activation_beta = [0.6, 2.0],', 1),
        ("GRU<linear_before_reset = 1,", 3),
        ("GRU<clip = 0.8,", 3),
        ("LSTM<", 4),
        ("LSTM<input_forget = 1,", 4),
    ],
)
def test_recurrent_layers_unrolled_and_looped(layer, gates, steps, parse, build, normal):
    text = f"""g (float[{steps}, n, 4] x, int32[n] lengths, float[2, n, 3] h) => (float[] y, float[] last) {{
        y, last = {layer} hidden_size = 3, direction = "bidirectional">(x, w, r, b, lengths, h) }}"""
    engine = build(parse(text, w=normal(2, 3 * gates, 4), r=normal(2, 3 * gates, 3), b=normal(2, 6 * gates)))
    engine.matches_runtime(x=normal(5, 3, 4), lengths=np.int32([5, 2, 4]), h=normal(2, 3, 3))


@pytest.mark.parametrize(("layer", "gates"), [("RNN<", 1), ("GRU<linear_before_reset = 1,", 3), ("LSTM<", 4)])
def test_the_usual_recurrent_layers_need_no_fallback_at_any_length(layer, gates, parse, build, normal):
    last = "h, c" if gates == 4 else "h"
    text = f"""g (float[steps, n, 4] x) => (float[] y, float[] {last.replace(", ", ", float[] ")}) {{
        y, {last} = {layer} hidden_size = 3, direction = "reverse">(x, w, r) }}"""
    engine = build(parse(text, w=normal(1, 3 * gates, 4), r=normal(1, 3 * gates, 3) / 3), "--no-fallback")
    for steps, batch in [(1, 1), (300, 5)]:
        engine.matches_runtime(x=normal(steps, batch, 4))


def test_suppression_and_top_k_have_no_caps(parse, build, normal):
    text = """g (float[b, n, 4] boxes, float[b, 2, n] scores, int64[1] most, int64[1] k)
        => (int64[] kept, int64[] best) {
        overlap = Constant<value_floats = [0.9]>()
        kept = NonMaxSuppression(boxes, scores, most, overlap)
        values, best = TopK(scores, k) }"""
    engine = build(parse(text))
    engine.matches_runtime(
        boxes=normal(1, 5000, 4), scores=normal(1, 2, 5000), most=np.int64([2**62]), k=np.int64([4500])
    )
    engine.matches_runtime(boxes=normal(2, 9, 4), scores=normal(2, 2, 9), most=np.int64([0]), k=np.int64([0]))


def test_wide_types_keep_every_bit(parse, build):
    text = "g (int64[n] i, double[n] d) => (int64[] j, double[] e) { j = Add(i, i) e = Mul(d, d) }"
    outputs = build(parse(text)).run(i=np.int64([2**61 + 1]), d=np.float64([1 + 2**-40]))
    assert (outputs["j"][0], outputs["e"][0]) == (2**62 + 2, (1 + 2**-40) ** 2)


def test_four_bit_weights_keep_their_range(parse, build):
    model = parse(
        "g (float[3] x) => (float[] y) { q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }",
        21,
        s=np.float32(2),
    )
    model.graph.initializer.add(name="z", data_type=22, raw_data=b"\x0f")  # The int4 -1.
    assert build(model).run(x=np.float32([-100, 4, 100]))["y"].tolist() == [-14, 4, 16]
