"""Programs that were written against the first release keep working."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
signature = runpy.run_path(str(TESTS.parent / "docs/api.py"))["signature"]


def released():
    """Give each module, name, member and signature of the first release's API page."""
    for line in (TESTS / "released-api.txt").read_text(encoding="utf-8").splitlines():
        if match := re.match(r"## `(.*)`", line):
            module = match[1]
        elif match := re.match(r"- \*\*`(\w+)`\*\* `(.*)`", line):
            name = match[1]
            yield module, name, "", match[2]
        elif "Attributes:" not in line:
            yield from ((module, name, *each) for each in re.findall(r"`\.(\w+)(.*?)`", line))


def parameters(text):
    """Return those that may come by position, in order, and all others."""
    parts = re.findall(r"(?:\([^()]*\)|[^,])+", text[1:-1])
    parts = [part.strip() for part in parts]
    star = next((place for place, part in enumerate(parts) if part[0] == "*"), len(parts))
    return parts[:star], set(parts[star:]) - {"*"}


@pytest.mark.parametrize(("module", "name", "member", "old"), list(released()))
def test_a_released_name_takes_its_released_arguments(module, name, member, old):
    thing = getattr(import_module(module), name)
    assert name in import_module(module).__all__
    thing = getattr(thing, member) if member else thing
    # A method that took any arguments did so only to refuse them.
    if old in ("", "(*args, **kwargs)"):
        return
    (ordered, named), (now_ordered, now_named) = parameters(old), parameters(signature(thing))
    assert now_ordered[: len(ordered)] == ordered
    assert named <= now_named
    added = [*now_ordered[len(ordered) :], *(now_named - named)]
    assert all("=" in each or each[0] == "*" for each in added)
