import numpy as np
import pytest


def test_branches_differ_in_shape_and_read_outer_values(parse, build, normal):
    engine = build(
        parse("""g (bool c, float[n, 3] x) => (float[] z) {
            r = Relu(x)
            y = If<then_branch = a () => (float[] t) { t = Concat<axis = 0>(r, x) },
                   else_branch = b () => (float[] e) { i = NonZero(r) e = Cast<to = 1>(i) }>(c)
            s = Shape(y) o = ConstantOfShape<value = float[1] {2}>(s) z = Add(y, o) }""")
    )
    for flag in (True, False):
        engine.matches_runtime(c=np.array(flag), x=normal(4, 3))


def test_a_branch_and_its_surroundings_keep_their_data_dependent_extents_apart(parse, build, normal):
    engine = build(
        parse("""g (bool c, float[n] x) => (int64[] y) {
            r = Relu(x) outer = NonZero(r)
            y = If<then_branch = a () => (int64[] t) {
                       m = Neg(x) q = Relu(m) inner = NonZero(q) t = Concat<axis = 1>(inner, outer) },
                   else_branch = b () => (int64[] e) { e = Identity(outer) }>(c) }""")
    )
    engine.matches_runtime(c=np.array(True), x=normal(9))


def test_branches_of_different_rank_follow_the_profile(parse, build, normal):
    text = """g (float[n, w] x) => (float[] y) {
        s = Shape<start = 1>(x) one = Constant<value_ints = [1]>() c = Equal(s, one)
        y = If<then_branch = a () => (float[] t) { t = Squeeze(x, one) },
               else_branch = b () => (float[] e) { e = Identity(x) }>(c) }"""
    engine = build(parse(text))
    engine.matches_runtime(x=normal(2, 5))
    assert "[2, 1]" in engine.refuses(x=normal(2, 1))
    build(parse(text), "--shape", "x=2x1").matches_runtime(x=normal(2, 1))


GROWING = """g (int64 count, float[1, w] x, float limit) => (float[] grown, float[] sums) {
    go = Constant<value = bool {1}>()
    grown, sums = Loop<body = b (int64 i, bool c, float[] state) => (bool next, float[] longer, float[] total) {
        f = Cast<to = 1>(i) row = Add(x, f) longer = Concat<axis = 0>(state, row)
        total = ReduceSum<keepdims = 0>(longer) next = Less(total, limit) }>(count, go, x) }"""


def test_a_loop_grows_its_state_and_stops_by_count_or_condition(parse, build):
    engine = build(parse(GROWING))
    for count, limit in [(4, 1e9), (100, 30), (1, 0)]:
        engine.matches_runtime(count=np.array(count), x=np.ones((1, 3), np.float32), limit=np.array(limit, np.float32))
    outputs = engine.run(count=np.array(0), x=np.ones((1, 3), np.float32), limit=np.float32(0))
    assert (outputs["grown"].shape, outputs["sums"].shape) == ((1, 3), (0,))


def test_nested_loops_see_the_outermost_values(parse, build, normal):
    engine = build(
        parse("""g (int64 count, float[n] x) => (float[] y) {
            go = Constant<value = bool {1}>()
            y = Loop<body = outer (int64 i, bool c, float[] s) => (bool c2, float[] t) {
                c2 = Identity(c)
                t = Loop<body = inner (int64 j, bool d, float[] u) => (bool d2, float[] v) {
                    d2 = Identity(d) v = Concat<axis = 0>(u, x) }>(i, go, s) }>(count, go, x) }""")
    )
    engine.matches_runtime(count=np.array(4), x=normal(2))


def test_a_loop_of_known_length_builds_a_sequence(parse, build, normal):
    engine = build(
        parse("""g (float[n] x) => (float[] y) {
            count = Constant<value_int = 3>() go = Constant<value = bool {1}>() empty = SequenceEmpty()
            all = Loop<body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
                d = Identity(c) f = Cast<to = 1>(i) m = Mul(x, f) t = SequenceInsert(s, m) }>(count, go, empty)
            y = ConcatFromSequence<axis = 0>(all) }""")
    )
    engine.matches_runtime(x=normal(2))


def test_scan_over_an_open_axis_in_both_directions(parse, build, normal):
    engine = build(
        parse("""g (float[2] start, float[2, n] x) => (float[] last, float[] y) {
            last, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                           scan_output_axes = [-1], scan_output_directions = [1],
                           body = b (float[2] s, float[2] e) => (float[2] t, float[2] o) {
                               t = Add(s, e) o = Mul(t, e) }>(start, x) }""")
    )
    for length in (1, 6):
        engine.matches_runtime(start=normal(2), x=normal(2, length))


def test_functions_nest_and_pass_attributes_on(parse, build, normal):
    engine = build(
        parse("""g (float[n] x) => (float[] y) { a = local.Twice<slope = 0.5>(x) y = local.Leak(a) }
            <domain: "local", opset_import: ["" : 18]>
            Leak<alpha: float = 0.25>(v) => (w) { w = LeakyRelu<alpha: float = @alpha>(v) }
            <domain: "local", opset_import: ["" : 18, "local" : 1]>
            Twice<slope>(v) => (w) { u = local.Leak<alpha: float = @slope>(v) w = Add(u, u) }""")
    )
    assert engine.run(x=np.float32([-8, 3]))["y"].tolist() == [-2, 6]


GUARDED = """g (float[n, 4] x) => (int64[] y) {{
    first = Gather<axis = 1>(x, zero) {choice}
    size = Size(boxes) none = Equal(size, zero)
    y = If<then_branch = a () => (int64[] t) {{ t = Constant<value = {empty}>() }},
           else_branch = b () => (int64[] e) {{
               all = Unsqueeze(boxes, front) scores = ReduceSum<keepdims = 0>(all, last) s = Unsqueeze(scores, front)
               kept = NonMaxSuppression(all, s, most) {ending} }}>(none) }}"""
GUARD_WEIGHTS = {
    "zero": np.array(0),
    "most": np.int64([9]),
    "one": np.int64([1]),
    "front": np.int64([0]),
    "last": np.int64([2]),
}
BOXES = np.float32([[1, 1, 3, 3], [0, 0, 1, 1], [1, 1, 3, 4], [7, 7, 8, 8]])
POSITIONS_KEPT = "column = Gather<axis = 1>(kept, last) e = Squeeze(column, one)"


def guarded(parse, empty="int64[0] {}", ending=POSITIONS_KEPT, classes=1):
    choice = " ".join(f"h{i} = Greater(first, t{i}) b{i} = Compress<axis = 0>(x, h{i})" for i in range(classes))
    choice += f" boxes = Concat<axis = 0>({', '.join(f'b{i}' for i in range(classes))})"
    thresholds = {f"t{i}": np.float32(0.5 + i) for i in range(classes)}
    return parse(GUARDED.format(choice=choice, empty=empty, ending=ending), **thresholds, **GUARD_WEIGHTS)


def test_a_guard_over_the_boxes_of_many_classes_needs_no_fallback(parse, build):
    engine = build(guarded(parse, classes=90), "--no-fallback")
    for x in (BOXES, 0 * BOXES):
        engine.matches_runtime(x=x)


def test_a_detector_that_guards_against_no_boxes_runs_wholly_on_the_gpu(parse, build, build_for_emulated_gpu):
    for make in (lambda model: build(model, "--no-fallback"), build_for_emulated_gpu):
        engine = make(guarded(parse))
        for x in (BOXES, 0 * BOXES):
            engine.matches_runtime(x=x)


@pytest.mark.parametrize("change", [{"empty": "int64[1] {7}"}, {"ending": "e = Gather(kept, zero)"}])
def test_a_guard_stays_if_its_branches_differ_for_no_boxes(change, parse, build):
    engine = build(guarded(parse, **change))
    for x in (BOXES, 0 * BOXES):
        engine.matches_runtime(x=x)
