"""Programs that were written against the first release keep working."""

import re
from importlib import import_module
from pathlib import Path

import pytest
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from public_api import LIST, listing, signature

from kids_bo import Tuner
from kids_bo.acquisitions import KernelizedIDS, optimize_ids

TESTS = Path(__file__).parent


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


def test_the_list_of_public_names_and_signatures_is_current():
    """After adding a name or an argument on purpose, run `python tests/public_api.py`."""
    assert listing().splitlines() == LIST.read_text(encoding="utf-8").splitlines()


def test_the_botorch_example_of_the_released_readme():
    torch.set_default_dtype(torch.float32)
    bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.float64)
    X = torch.rand(10, 2, dtype=torch.float64)
    model = SingleTaskGP(X, -(X - 0.3).square().sum(dim=-1, keepdim=True))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))

    acqf = KernelizedIDS(model, bounds)
    maximizer, _ = optimize_acqf(acqf, bounds, q=1, num_restarts=8, raw_samples=256)
    draw, _ = optimize_ids(acqf)
    assert maximizer.shape == draw.shape == (1, 2)
    assert acqf.greedy.tolist() == pytest.approx([0.3, 0.3], abs=0.2)


def test_the_tuner_example_of_the_released_readme(tmp_path):
    journal = tmp_path / "run.jsonl"
    with Tuner({"q1": (0, 30)}, minimize="size", max_step={"q1": 3}, journal=journal) as tuner:
        best = tuner.run(lambda setting: abs(setting["q1"] - 19), budget=20)
    assert best.setting["q1"] == pytest.approx(19, abs=1)
    assert best.gain > best.gain_std
