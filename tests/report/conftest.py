import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def ingot(ingot_program, workspace):
    return ingot_program


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "google-chrome"])), None)
    if program is None:
        pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, workspace):
    """Opens a page with no network. The test fails if the page reports an error or asks for any other file."""
    problems = []
    context = browser.new_context(viewport={"width": 1400, "height": 1000}, offline=True)

    def open_page(name):
        page = context.new_page()
        address = (workspace / name).as_uri()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        assert not problems
        return page

    yield open_page
    context.close()
    assert not problems
