"""Runs the `pycon` examples in README.md and docs. Each page has one namespace and one empty directory."""

import doctest
import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BLOCK = re.compile(r"^```pycon\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if BLOCK.search(page.read_text())]


def examples_alone(text):
    """Blanks every other line, so that failures name the page's own line numbers."""
    kept, end = "", 0
    for block in BLOCK.finditer(text):
        kept += "\n" * text.count("\n", end, block.start(1)) + block[1]
        end = block.end(1)
    return kept


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_prints_what_its_page_says(page, tmp_path, monkeypatch):
    text = examples_alone(page.read_text())
    if "MARKHIVE_DATA" in text and "MARKHIVE_DATA" not in os.environ:
        pytest.skip("needs MARKHIVE_DATA")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_the_python_pages_have_examples():
    assert {"README.md", "python.md", "hmmlearn.md"} <= {page.name for page in PAGES}
