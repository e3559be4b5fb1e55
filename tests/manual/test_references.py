"""What the manual points at is there."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall("(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    for path in re.findall(r"`((?:bench|cmake|compat|docs|examples|include|scripts|src|tests|tools)/[\w./-]*)", text):
        assert (ROOT / path).exists(), path


def test_the_readme_leads_to_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


def test_every_flag_is_described(ingot_program):
    described = (ROOT / "docs/command-line.md").read_text()
    for command in ("build", "run", "bench", "inspect", "compare"):
        flags = re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", ingot_program(command, "--help").stdout)
        assert len(flags) > 5
        assert [flag for flag in flags if flag not in described] == []
