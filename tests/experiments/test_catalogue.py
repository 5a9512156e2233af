"""A problem is registered once, and gets the policies of its kind."""

import pkgutil
from importlib import import_module

import pytest
import torch

from kids_bo import problems
from kids_bo.experiments import compare, list_problems
from kids_bo.experiments.catalogue.index import SPECIAL
from kids_bo.games import ContextualGame, GLBGame, LinearGame, apple_tasting
from kids_bo.problems import get, with_drift
from kids_bo.problems.base import Named
from kids_bo.problems.biases import Drift
from kids_bo.problems.contextual import ContextualProblem
from kids_bo.problems.finite import GameProblem
from kids_bo.problems.glb import GLBProblem
from kids_bo.problems.linear import LinearProblem
from kids_bo.problems.named import NAMED
from kids_bo.problems.outcomes import OutcomeProblem
from kids_bo.problems.quadrature import Quadrature

ARMS = torch.eye(2, dtype=torch.float64)
LINEAR = ["ids", "ts", "ucb", "ei"]
# For each kind, a maker, and either its policies or a problem that has the same.
KINDS = {
    "linear": (lambda runs, seed: LinearProblem(runs, seed, LinearGame(ARMS)), LINEAR),
    "drifting": (
        lambda runs, seed: GameProblem(runs, seed, LinearGame(ARMS), ARMS[0], bias=Drift()),
        [*LINEAR, "ucb-bias-model"],
    ),
    "finite": (lambda runs, seed: OutcomeProblem(runs, seed, apple_tasting()), "dynamic-pricing"),
    "contextual": (
        lambda runs, seed: ContextualProblem(runs, seed, ContextualGame(ARMS[None]), None),
        "air-quality",
    ),
    "glb": (lambda runs, seed: GLBProblem(runs, seed, GLBGame(ARMS), lambda _: ARMS[0]), "poisson"),
    "box": (Quadrature, ["ids", "ucb", "ei"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_name_is_listed_and_played_with_the_policies_of_its_kind(kind, monkeypatch):
    make, policies = KINDS[kind]
    name = f"new-{kind}"
    monkeypatch.setitem(NAMED, name, Named("A new problem", make))
    listed = list_problems()
    assert listed[name] == (listed[policies] if isinstance(policies, str) else policies)
    for problem in name, get(name):
        results = compare(problem, rounds=2, runs=1, progress=False)
        assert (results.problem, results.summary.index.tolist()) == (name, listed[name])


def test_a_drift_that_was_added_to_a_named_function_is_modelled():
    results = compare(with_drift("branin"), rounds=1, runs=1, progress=False)
    assert results.summary.index.tolist() == ["ids", "ucb-drift-model", "ucb", "ei"]


def test_every_file_of_problems_is_listed_and_no_name_is_taken_twice():
    files = [each.name for each in pkgutil.iter_modules(problems.__path__) if each.name != "named"]
    tables = [getattr(import_module(f"kids_bo.problems.{file}"), "NAMED", {}) for file in files]
    assert sorted(name for table in tables for name in table) == sorted(NAMED)


def test_every_special_set_up_belongs_to_a_problem():
    assert set(SPECIAL) <= set(NAMED)
