"""The page of `--html`, in a real browser."""

import json
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import onnx
from onnx import helper, numpy_helper

DIGITS_SHAPE = ["--shape", "image=1x1x8x8"]


def write_chain(operators, names=None, gain=1.0, name="model.onnx"):
    """Operators in a row, on 32 channels. Each Conv multiplies magnitudes by about `gain`."""
    random = np.random.default_rng(0)
    names = names or [f"layer{index}" for index in range(len(operators))]
    tensors = ["x", *(f"{name}:0" for name in names[:-1]), "y"]
    nodes, weights = [], []
    for index, operator in enumerate(operators):
        inputs = [tensors[index]]
        if operator == "Conv":
            kernel = random.normal(0, gain / 32**0.5, (32, 32, 1, 1)).astype(np.float32)
            weights.append(numpy_helper.from_array(kernel, f"w{index}"))
            inputs.append(f"w{index}")
        nodes.append(helper.make_node(operator, inputs, [tensors[index + 1]], names[index]))
    x, y = (helper.make_tensor_value_info(tensor, onnx.TensorProto.FLOAT, [1, 32, 32, 32]) for tensor in "xy")
    graph = helper.make_graph(nodes, "g", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), name)
    return name


def stored_report(ingot, engine="e"):
    return json.loads(ingot("inspect", engine, "--json").stdout)


def layers_of(report):
    return [layer for stage in report["plans"][0]["stages"] for layer in stage["layers"]]


def boxes(page, selector):
    return page.locator(selector).evaluate_all("parts => parts.map(part => part.getBoundingClientRect().toJSON())")


def overlap(a, b, margin=1):
    sides = [("left", "right"), ("top", "bottom")]
    return all(min(a[high], b[high]) - max(a[low], b[low]) > margin for low, high in sides)


def column(page, section, heading):
    index = page.locator(f"{section} th").all_inner_texts().index(heading)
    return page.locator(f"{section} tbody td:nth-child({index + 1})").all_inner_texts()


def test_the_answer_is_at_the_top(ingot, digits_model, show):
    flags = ["--target", "cpu", "--precision", "int8", "--seconds", "0.01", *DIGITS_SHAPE]
    logged = ingot("bench", digits_model, *flags, "--html", "r.html", "--json", "r.json").stderr
    page = show("r.html")
    expect(page.locator("#target .figure")).to_have_text("cpu")
    shown_ms = float(page.locator("#latency .figure").inner_text().removesuffix(" ms"))
    assert shown_ms == pytest.approx(json.loads(Path("r.json").read_text())["median_ms"], rel=0.06)
    expect(page.locator("#error")).to_contain_text(re.compile("logits: .*Within the tolerance.*synthetic"))
    expect(page.locator("#memory")).to_contain_text("KiB of weights")
    expect(page.locator(".warnings")).to_contain_text(re.search("warning: (.*)", logged)[1])


def test_choosing_a_layer_shows_its_nodes_shapes_and_tactics(ingot, digits_model, show):
    ingot("build", digits_model, "-o", "e", "--target", "cpu", *DIGITS_SHAPE)
    ingot("inspect", "e", "--html", "r.html")
    page = show("r.html")
    layers = layers_of(stored_report(ingot))
    expect(page.locator(".node")).to_have_count(len(layers) + 2)
    assert page.locator(".edge").count() >= len(layers) + 1

    layer = max(layers, key=lambda layer: len(layer["tactics"]))
    assert len(layer["tactics"]) > 1
    page.locator(".node").nth(layers.index(layer) + 1).click()
    details = page.locator(".details").inner_text()
    assert all(text in details for text in [*layer["origins"], *(tactic["name"] for tactic in layer["tactics"])])
    assert re.search(r"FP32 1\N{MULTIPLICATION SIGN}\d+", details)


def test_search_zoom_and_dragging(ingot, show):
    ingot("build", write_chain(["Softmax", "Conv"] * 30), "-o", "e", "--target", "reference", "--html", "r.html")
    page = show("r.html")
    page.get_by_role("searchbox").fill("LAYER5")
    expect(page.locator(".node.found")).to_have_count(11)
    page.keyboard.press("Enter")
    expect(page.locator(".details h2")).to_have_text("layer50")
    [before], [frame] = boxes(page, ".node.chosen"), boxes(page, ".graph")
    assert overlap(before, frame)

    page.get_by_role("button", name="+", exact=True).click()
    [zoomed] = boxes(page, ".node.chosen")
    assert zoomed["width"] == pytest.approx(1.5 * before["width"], rel=0.01)
    page.mouse.move(frame["x"] + 50, frame["y"] + 50)
    page.mouse.down()
    page.mouse.move(frame["x"] + 150, frame["y"] + 50, steps=3)
    page.mouse.up()
    assert boxes(page, ".node.chosen")[0]["x"] == pytest.approx(zoomed["x"] + 100)


def test_times_sort_and_lead_to_the_graph(ingot, digits_model, show):
    ingot("bench", digits_model, "--target", "cpu", "--seconds", "0.01", "--html", "r.html")
    page = show("r.html")
    times = [float(text.replace("\N{EN DASH}", "0")) for text in column(page, "#times", "µs")]
    assert times == sorted(times, reverse=True) and times[0] > 0
    page.locator("#times th").get_by_text("Layer").click()
    names = column(page, "#times", "Layer")
    assert names == sorted(names)
    page.locator("#times td button").last.click()
    expect(page.locator(".node.chosen title")).to_have_text(names[-1])
    assert page.locator("#times circle").count() >= 2


def test_an_underflow_lies_in_the_red_and_within_its_rescaled_range(ingot, show):
    model = write_chain(["Conv", "Relu"] * 4, gain=1e-3)
    ingot("build", model, "-o", "e", "--target", "reference", "--precision", "fp16", "--html", "r.html")
    page = show("r.html")
    dots, spans, zones = (boxes(page, f"#ranges {part}") for part in ("circle", ".span", ".zone"))
    assert not any(overlap(dots[0], zone) for zone in zones)
    assert overlap(dots[-2], zones[-1])
    assert all(overlap(dot, span) for dot, span in zip(dots, spans, strict=True))
    assert page.locator("#errors circle").count() >= 4


def test_a_widened_layer_says_why(ingot, show):
    flags = ["--target", "reference", "--precision", "int8", "--tolerance", "5e-3", "--data", "x.npy"]
    np.save("x.npy", np.random.default_rng(0).normal(size=(4, 32, 32, 32)))
    ingot("build", write_chain(["Conv", "Relu"] * 2), "-o", "e", *flags, "--html", "r.html")
    page = show("r.html")
    repair = stored_report(ingot)["precision"]["repairs"][0]
    page.locator("#ranges td").get_by_role("button", name=repair["name"], exact=True).click()
    expect(page.locator(".details")).to_contain_text(repair["reason"])


def test_a_failed_comparison_still_gets_its_page(ingot, digits_model, show):
    flags = ["--target", "reference", "--precision", "int8", "--uncalibrated-int8", *DIGITS_SHAPE]
    ingot("build", digits_model, "-o", "e", *flags)
    message = ingot.refuses("compare", digits_model, "e", "--tolerance", "1e-4", "--html", "r.html")
    page = show("r.html")
    expect(page.locator("#error")).to_contain_text("Beyond the tolerance")
    expect(page.locator(".warnings")).to_contain_text(re.search("go wrong is '(.*?)'", message)[1])
    expect(page.locator(".warnings")).to_contain_text("timing only")


@pytest.mark.parametrize("target", ["cpu", "cuda:sm_87"])
def test_blocks_of_the_arena_never_overlap(ingot, write_model, show, target):
    if target != "cpu":
        ingot.require_nvrtc()
    model = write_model("""g (float[64,64] x) => (float[64,64] y) {
        a = MatMul(x, x)  b = MatMul(a, x)  c = MatMul(b, a)  d = MatMul(c, c)  y = MatMul(d, b) }""")
    ingot("build", model, "-o", "e", "--target", target, "--optimization-level", 0, "--html", "r.html")
    page = show("r.html")
    blocks = boxes(page, "#arena .block")
    assert len(blocks) >= 4 and len({round(block["top"]) for block in blocks}) < len(blocks)
    assert not any(overlap(a, b, margin=2) for a, b in combinations(blocks, 2))


def test_a_dla_split_shows_pieces_transfers_and_reasons(ingot, show):
    model = write_chain(["Conv", "Relu"] * 4 + ["Erf"] + ["Conv", "Relu"] * 4)
    pins = ["--node-device", "layer0=dla", "--node-device", "layer15=dla"]
    flags = ["--target", "dla:orin", "--precision", "fp16", *pins]
    logged = ingot("build", model, "-o", "e", *flags).stderr
    assert logged.count("no 16-bit arithmetic") <= 1
    ingot("bench", "e", "--seconds", "0.01", "--html", "r.html")
    page = show("r.html")
    plan = stored_report(ingot)["plans"][0]
    assert [bool(stage["simulates"]) for stage in plan["stages"]] == [True, False, True]
    expect(page.locator(".edge.transfer")).to_have_count(2)
    expect(page.locator("#placement")).to_contain_text(re.compile("Transfers.*layer7:0.*KiB"))
    expect(page.locator("#latency h3")).to_have_text("Latency of the simulation")
    expect(page.locator(".warnings")).to_contain_text("no time is the DLA's")

    page.locator("#placement td").get_by_role("button", name="layer8", exact=True).last.click()
    expect(page.locator(".details")).to_contain_text(plan["moved"][0]["reason"])
    outlines = page.locator(".node rect")
    by_device = outlines.evaluate_all("all => all.map(one => getComputedStyle(one).stroke)")
    assert len(set(by_device)) == 3
    page.get_by_label("Colour by").select_option("precision")
    assert outlines.evaluate_all("all => all.map(one => getComputedStyle(one).stroke)") != by_device


def test_each_plan_of_an_engine_can_be_shown(ingot, digits_model, show):
    ingot("build", digits_model, "-o", "e", "--target", "cpu,reference", "--html", "r.html")
    page = show("r.html")
    page.get_by_label("Plan for").select_option("reference")
    expect(page.locator("#target .figure")).to_have_text("reference")


def test_a_plan_does_not_take_credit_for_the_check_of_another(ingot, digits_model, show):
    ingot("build", digits_model, "-o", "e", "--target", "reference,cpu", "--precision", "fp16")
    ingot("inspect", "e", "--html", "r.html")
    page = show("r.html")
    expect(page.locator("#error")).to_contain_text("Within the tolerance")
    page.get_by_label("Plan for").select_option("cpu")
    expect(page.locator("#error")).to_contain_text("not checked")
    expect(page.locator("#precision")).to_contain_text("100.0% FP32")


def test_a_benchmark_at_other_shapes_gives_no_rates(ingot, digits_model, show):
    shapes = "image=1x1x8x8:1x1x8x8:9x1x8x8"
    ingot("build", digits_model, "-o", "e", "--target", "cpu", "--shape", shapes)
    ingot("bench", "e", "--shape", "image=9x1x8x8", "--seconds", "0.01", "--html", "r.html")
    page = show("r.html")
    assert set(column(page, "#times", "GB/s")) == {"\N{EN DASH}"}
    page.locator(".node").nth(1).click()
    expect(page.locator(".details")).to_contain_text("all else at the tuned ones")


def test_a_model_shows_what_blocks_it(ingot, write_model, show):
    model = write_model("g (float[n] x) => (float[n] y) { y = Frobnicate(x) }")
    ingot.refuses("inspect", model, "--html", "r.html")
    expect(show("r.html").locator(".warnings")).to_contain_text("Frobnicate")


def test_names_stay_text(ingot, show):
    names = ["</script><b id=made>", "<!--<script>", "\"'&amp;\\", "__proto__", "@DATA@ ${x} \u2028 猫"]
    model = write_chain(["Conv"] * len(names), names, name="<i id=made>.onnx")
    flags = ["--target", "reference", "--precision", "fp16", "--metadata", "<u id=made>=<s id=made>"]
    ingot("bench", model, *flags, "--seconds", "0.01", "--html", "r.html")
    page = show("r.html")
    assert page.locator(".node title").all_text_contents() == ["x", *names, "y"]
    page.locator(".node").nth(1).click()
    assert page.locator(".details h2").inner_text() == names[0]
    assert page.locator("h1").inner_text() == model
    assert page.locator("#made").count() == 0


@pytest.mark.parametrize("with_dagre", [True, False])
def test_two_thousand_layers(ingot, show, with_dagre):
    ingot("build", write_chain(["Softmax"] * 2000), "-o", "e", "--target", "reference", "--html", "r.html")
    if not with_dagre:
        Path("r.html").write_text(re.sub("(?s)<script>.*?</script>", "", Path("r.html").read_text(), count=1))
    page = show("r.html")
    if with_dagre and not page.evaluate("'dagre' in window"):
        pytest.skip("Ingot was compiled without dagre")
    expect(page.locator(".graph")).to_have_class(re.compile("distant"))
    nodes, [frame] = boxes(page, ".node rect"), boxes(page, ".graph")
    assert len(nodes) == 2002 and all(overlap(node, frame) for node in nodes)
    assert not any(overlap(a, b, margin=0) for a, b in combinations(nodes[:200], 2))
    page.get_by_role("searchbox").fill("layer1999")
    expect(page.locator(".details h2")).to_have_text("layer1999")
    assert boxes(page, ".node.chosen")[0]["width"] > 150


def test_text_is_legible_in_light_and_dark(ingot, digits_model, show):
    ingot("build", digits_model, "-o", "e", "--target", "reference", "--html", "r.html")
    page = show("r.html")

    def brightness(selector, part):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{part}")
        return np.mean([int(level) for level in re.findall(r"\d+", colour)])

    for scheme, sign in [("light", 1), ("dark", -1)]:
        page.emulate_media(color_scheme=scheme)
        for selector, part in [("h2", "color"), (".faint", "color"), (".node text", "fill")]:
            assert sign * (brightness("section", "backgroundColor") - brightness(selector, part)) > 120
