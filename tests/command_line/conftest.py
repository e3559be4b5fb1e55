import pytest


@pytest.fixture
def ingot(ingot_program, workspace):
    return ingot_program


@pytest.fixture(scope="session")
def digits_engine(ingot_program, digits_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "digits.engine"
    ingot_program("build", digits_model, "-o", path, "--no-cache", "--shape", "image=1x1x8x8:4x1x8x8:8x1x8x8")
    return path
