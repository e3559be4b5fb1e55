"""The onnx package's node tests. $INGOT_NODE_TARGETS, such as "cuda reference", picks the targets."""

import os

import node_suite
import operator_table
import pytest

TARGETS = os.environ.get("INGOT_NODE_TARGETS", "cpu").split()


@pytest.fixture(scope="module")
def cases():
    found = node_suite.find_cases()
    assert len(found) > 1400
    return found


@pytest.mark.parametrize("target", TARGETS)
def test_each_case_passes_or_is_refused_for_its_listed_reason(cases, target, ingot_program, workspace):
    outcomes = node_suite.run_cases(cases, ingot_program.path, target)
    assert [outcome for outcome in outcomes if not node_suite.is_expected(outcome)] == []


def test_no_case_is_wrong_in_an_engine_that_knows_neither_shapes_nor_values(cases, ingot_program, workspace):
    # The expanded cases repeat the others with more nodes.
    plain = [case for case in cases if "expanded" not in case.name]
    outcomes = node_suite.run_cases(plain, ingot_program.path, "reference", dynamic=True)
    assert [outcome for outcome in outcomes if not node_suite.is_expected(outcome, dynamic=True)] == []


def test_the_page_of_operators_is_current(ingot_program, digits_model, workspace):
    probe = ingot_program.attempt("inspect", digits_model, "--target", "cuda:sm_90")
    if "NVRTC" in probe.stderr and probe.returncode != 0:
        pytest.skip("the GPU target needs NVRTC")
    assert operator_table.PAGE.read_text() == operator_table.render(ingot_program.path), "run `make operators`"
