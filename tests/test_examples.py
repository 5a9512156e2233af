"""Runs the tutorials at smoke size, and the Python examples of the README and the docs."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest
import torch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def as_a_user(monkeypatch, tmp_path):
    monkeypatch.setenv("SMOKE_TEST", "1")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("path", sorted(ROOT.glob("tutorials/*.py")), ids=lambda path: path.name)
def test_tutorial(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    output = capsys.readouterr().out
    assert re.search(r"\d", output)
    assert not re.search(r"\b(nan|inf)\b", output)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page):
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, flags=re.DOTALL)), {})
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()
    for test, link in re.findall(r"\[`(test_\w+)`\]\((.*?)\)", text):
        assert f"def {test}(" in (page.parent / link).read_text(encoding="utf-8")


def test_the_public_names_and_signatures_are_those_of_the_api_page():
    """Released names and arguments must stay. After adding some, run `python docs/api.py`."""
    api = runpy.run_path(str(ROOT / "docs/api.py"))
    assert api["page"]() == api["PAGE"].read_text(encoding="utf-8")
