"""Writes docs/operators.md by asking `ingot inspect` about each operator: `make operators`."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import node_suite
import onnx.parser

import onnx

PAGE = Path(__file__).resolve().parents[2] / "docs/operators.md"
TARGETS = ["cuda:sm_90", "cpu"]
MOST_CASES = 12  # For each operator, spread over its node tests.
# Their inputs are all sizes, which models hold as constants.
GENERATORS = {"BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow", "MelWeightMatrix", "Range"}
WITHOUT_NODE_TESTS = {
    "CausalConvWithState": "g (float[1, 4, 6] x, float[4, 1, 3] w) => (float[] y) { y, s = CausalConvWithState(x, w) }",
    "GlobalLpPool": "g (float[1, 2, 4, 4] x) => (float[] y) { y = GlobalLpPool(x) }",
    "LinearAttention": """g (float[1, 3, 8] x, float[1, 3, 2] gate) => (float[] y) {
        y, s = LinearAttention<q_num_heads=2, kv_num_heads=2>(x, x, x, , gate, gate) }""",
    "MaxRoiPool": "g (float[1, 2, 4, 4] x, float[3, 5] r) => (float[] y) { y = MaxRoiPool<pooled_shape=[2, 2]>(x, r) }",
    "SwiGLU": "g (float[2, 4] a, float[2, 4] b) => (float[] y) { y = SwiGLU(a, b) }",
}
HEADER = """# Operators

Where each operator of the standard ONNX domain runs. [ONNX models](onnx.md) has the opsets, types and limits.

`make operators` writes this page by asking `ingot inspect` about the operators' node tests, with sizes and axes as
constants. *Yes* means that the target takes all the work. Otherwise the table names the core operators that it hands
on in some or all of the tests: the GPU to the CPU, and the CPU to the reference target, which runs everything.
`ingot inspect MODEL --target TARGET` gives the same for your model, with reasons.

| Operator | GPU | CPU |
| --- | --- | --- |
"""


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 28]> {text}')


def with_constant_parameters(folder, model):
    graph = model.graph
    first = 0 if graph.node[0].op_type in GENERATORS else 1
    for name, array in list(node_suite.read_arrays(folder, "input", graph.input).items())[first:]:
        if array.ndim <= 1:
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def examples():
    cases = {}
    for folder in node_suite.find_cases():
        model = onnx.load(folder / "model.onnx")
        if len(model.graph.node) == 1 and not model.graph.node[0].domain:
            cases.setdefault(model.graph.node[0].op_type, []).append((folder, model))
    models = {name: [parse(text)] for name, text in WITHOUT_NODE_TESTS.items()}
    for name, found in cases.items():
        models[name] = [with_constant_parameters(*case) for case in found[:: -(-len(found) // MOST_CASES)]]
    return models


def inspect(program, model):
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        command = [program, "inspect", file.name, "--json", "--target", ",".join(TARGETS)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def placement(reports, target):
    moved = [{node["op"] for node in report["moved"] if node["from"] == target} for report in reports]
    names = ", ".join(f"`{name}`" for name in sorted(set().union(*moved)))
    return "yes" if not names else f"not {names}" if all(moved) else f"not always {names}"


def render(program):
    models = examples()
    names = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} | set(models))
    bare = {name: parse(f"g (float[1] x) => (float[] y) {{ y = {name}(x) }}") for name in names}
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda name: [inspect(program, model) for model in models.get(name, [bare[name]])], names)
    rows, dissolved, refused = [], [], {}
    for name, reports in zip(names, found, strict=True):
        blockers = [blocker.splitlines()[0] for report in reports for blocker in report["blockers"]]
        if blockers and blockers[0].startswith(f"the operator {name} is"):
            refused.setdefault(blockers[0].split(": ")[-1], []).append(name)
        elif name.startswith("Optional") or ("Sequence" in name and name not in models):
            dissolved.append(name)
        else:
            assert not blockers, (name, blockers)
            rows.append(f"| {name} | {' | '.join(placement(reports, target) for target in TARGETS)} |\n")
    return (
        HEADER
        + "".join(rows)
        + f"\n## Resolved while importing\n\n{', '.join(dissolved)}.\n"
        + "\n## Refused\n\n| Operators | Why |\n| --- | --- |\n"
        + "".join(f"| {', '.join(group)} | {reason} |\n" for reason, group in refused.items())
    )


if __name__ == "__main__":
    PAGE.write_text(render(sys.argv[1]))
