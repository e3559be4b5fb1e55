import json

import numpy as np
import pytest

import onnx

ADD = "g (float[2] x) => (float[] y) { y = Add(x, w) }"


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\3\4 weights", "PyTorch checkpoint"),
        (b"<!DOCTYPE html>", "web page"),
        (b"just some text", "not an ONNX model"),
    ],
)
def test_other_files_are_recognised(contents, words, refusal):
    assert words in refusal(contents)


def test_every_truncation_is_reported(parse, refusal):
    model = parse(ADD, w=np.float32([1, 2]))
    del model.opset_import[1]
    whole = model.SerializeToString()
    for length in range(1, len(whole)):
        assert "truncated" in refusal(whole[:length])


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("[one] a = Add(x, y) [two] y = Relu(a)", "cycle: node 'two' needs node 'one'"),
        ("y = Add(x, ghost)", "provides the tensor 'ghost'"),
        ("z = Relu(x)", "provides the tensor 'y'"),
        ("y = Relu(x) y = Abs(x)", "'y' is defined twice"),
        ("y = Softmax<axis = 1.5>(x)", "'axis' is a float, but must be an integer"),
        ("y = Softmax<axis = 7>(x)", "axis 7 is out of range"),
        ("y = Add(x)", "input 1 is missing"),
        ("y = Frobnicate(x)", "node 'Frobnicate_0'"),
        ("y = RandomNormalLike(x)", "random"),
        ("y = Cast<to = 17>(x)", "float8e4m3fn"),
        ("s = Constant<value_ints = [4000000000, 4000000000, 2]>() y = Expand(x, s)", "2^48"),
        ("i = Constant<value_int = 2>() y = Gather(x, i)", "index 2 is outside"),
        (f"a = Constant<value_ints = {list(range(32))}>() y = Unsqueeze(x, a)", "limit of 32"),
    ],
)
def test_broken_graphs_are_explained(nodes, words, parse, refusal):
    assert words in refusal(parse(f"g (float[2] x) => (float[] y) {{ {nodes} }}"))


@pytest.mark.parametrize(
    ("dims", "words"),
    [
        ([3], "holds 8 bytes, but float32[3] needs 12"),
        ([-2], "negative"),
        ([2**40] * 2, "2^48"),
        ([1] * 33, "limit of 32"),
    ],
)
def test_weights_must_match_their_shape(dims, words, parse, refusal):
    model = parse(ADD, w=np.float32([1, 2]))
    model.graph.initializer[0].dims[:] = dims
    message = refusal(model)
    assert "tensor 'w'" in message
    assert words in message


@pytest.mark.parametrize("opset", [6, 29])
def test_an_opset_whose_meaning_is_not_implemented_is_refused(opset, parse, refusal):
    assert f"opset {opset}" in refusal(parse(ADD, opset, w=np.float32([1, 2])))


def field(number, payload):
    length, varint = len(payload), b""
    while length >= 128:
        length, varint = length >> 7, varint + bytes([length & 127 | 128])
    return bytes([number << 3 | 2]) + varint + bytes([length]) + payload


def test_limits_on_nesting_and_size(refusal, parse):
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    assert "limit of 32 levels" in refusal(b"\x08\x08" + field(7, graph))
    assert "limit of 1000000 nodes" in refusal(b"\x08\x08" + field(7, field(1, b"") * 1_000_001))
    recursive = """g (float[2] x) => (float[] y) { y = local.F(x) }
        <domain: "local", opset_import: ["local" : 1]> F(v) => (w) { w = local.F(v) }"""
    assert "limit of 32 levels" in refusal(parse(recursive))


def test_inspect_lists_every_blocker_but_not_their_consequences(parse, ingot_program, workspace):
    text = """g (float[n, 2] x) => (float[] y, float[] fine) {
        a = First(x) b = Relu(a) c = local.Second(b) d = Softmax<axis = 5>(x) y = Add(c, d) fine = Abs(x)
        unused = Third(x) }"""
    onnx.save(parse(text), "model.onnx")
    report = json.loads(ingot_program.attempt("inspect", "model.onnx", "--json").stdout)
    assert len(report["blockers"]) == 3
    for blocker, words in zip(report["blockers"], ["First", "Second", "axis 5"], strict=True):
        assert words in blocker
    assert report["outputs"][1]["shape"] == ["n", "2"]


def test_inspect_goes_on_past_a_blocker_whose_result_has_a_declared_type(parse, ingot_program, workspace):
    model = parse("""g (float[n, 2] x) => (float[] y, float[] z) {
        a = First(x) r = Relu(a) y = Softmax<axis = 5>(r) z = Cast<to = 17>(r) }""")
    for declared, count in [([], 1), ([onnx.helper.make_tensor_value_info("a", 1, ["n", "unk__1"])], 3)]:
        model.graph.value_info.extend(declared)
        onnx.save(model, "model.onnx")
        result = ingot_program.attempt("inspect", "model.onnx", "--json")
        assert len(json.loads(result.stdout)["blockers"]) == count
        assert ("3 of the nodes could be checked only for their operator" in result.stderr) == (count == 1)
    for words in ("First", "axis 5", "float8e4m3fn"):
        assert words in result.stderr


def test_inspect_lists_every_unknown_operator_in_branches_and_functions(parse, ingot_program, workspace):
    text = """g (bool c, float[2] x) => (float[] y) {
        b = If<then_branch = one () => (float[] t) { p = First(x) t = Second(p) },
               else_branch = two () => (float[] e) { e = Third(x) }>(c)
        y = local.F(b) }
        <domain: "local", opset_import: ["" : 18]> F(v) => (w) { u = Fourth(v) w = Fifth(u) }"""
    onnx.save(parse(text), "model.onnx")
    blockers = json.loads(ingot_program.attempt("inspect", "model.onnx", "--json").stdout)["blockers"]
    assert [blocker.split()[2] for blocker in blockers] == ["First", "Second", "Third", "Fourth", "Fifth"]


def external(parse, location, offset):
    model = parse(ADD)
    weight = model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=onnx.TensorProto.EXTERNAL)
    for key, value in {"location": location, "offset": offset, "length": 8}.items():
        weight.external_data.add(key=key, value=str(value))
    return model


@pytest.mark.parametrize("offset", [0, 3, 5 * 2**30 + 4])
def test_external_data_at_any_offset(offset, parse, build, workspace):
    with open("weights.bin", "wb") as sparse:
        sparse.seek(offset)
        sparse.write(np.float32([10, 20]).tobytes())
    assert build(external(parse, "weights.bin", offset)).run(x=np.float32([1, 2]))["y"].tolist() == [11, 22]
    (workspace / "weights.bin").unlink()


def test_external_data_is_whole_and_inside_the_folder(parse, refusal, workspace):
    (workspace / "folder").mkdir()
    (workspace / "folder/short.bin").write_bytes(bytes(11))
    (workspace / "beside.bin").write_bytes(bytes(12))
    (workspace / "folder/link.bin").symlink_to(workspace / "beside.bin")
    for location, words in [
        ("../beside.bin", "outside the model's folder"),
        (workspace / "beside.bin", "outside the model's folder"),
        ("link.bin", "outside the model's folder"),
        ("absent.bin", "'absent.bin' is missing"),
        ("short.bin", "has only 11"),
    ]:
        assert words in refusal(external(parse, location, 4), path="folder/model.onnx")


def test_a_model_and_its_data_may_both_be_links(parse, ingot_program, workspace):
    for folder in ("blobs", "snapshot"):
        (workspace / folder).mkdir()
    (workspace / "blobs/1").write_bytes(external(parse, "weights.bin", 0).SerializeToString())
    (workspace / "blobs/2").write_bytes(np.float32([10, 20]).tobytes())
    (workspace / "snapshot/model.onnx").symlink_to("../blobs/1")
    (workspace / "snapshot/weights.bin").symlink_to("../blobs/2")
    np.savez("in.npz", x=np.float32([1, 2]))
    ingot_program("run", "snapshot/model.onnx", "--target", "reference", "--input", "in.npz", "--output", "out.npz")
    assert np.load("out.npz")["y"].tolist() == [11, 22]
