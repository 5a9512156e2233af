"""The policies that play the continuous problems."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kids_bo.acquisitions import GradientIDS, KernelizedIDS
from kids_bo.experiments.catalogue import suggestions
from kids_bo.experiments.catalogue.entry import Entry, Maker, Player, SetUp
from kids_bo.experiments.catalogue.players import TunerPolicy, on_box
from kids_bo.experiments.catalogue.suggestions import Fit, by_ei, by_ids, by_ucb, stock_model
from kids_bo.policies.ascent import GradientAscent
from kids_bo.problems import ares
from kids_bo.tuning import Simulator


def box_entry(summary: str, problem: Maker, drifts: bool = False) -> Entry:
    """Set up a problem on a box, whose readings are of the objective itself."""
    ids = {"ids": on_box(by_ids, ids=KernelizedIDS)}
    stock = {"ucb": on_box(by_ucb, stock_model), "ei": on_box(by_ei, stock_model)}
    if not drifts:
        return Entry(summary, problem, ids | stock, rounds=50, runs=5, batch=1)
    policies = ids | {"ucb-drift-model": on_box(by_ucb)} | stock
    return Entry(summary, problem, policies, rounds=100, runs=3, batch=1)


def feedback_entry(
    summary: str,
    problem: Maker,
    fit: Fit,
    ids: Callable[..., Any],
    rounds: int,
    design: int | None = None,
) -> Entry:
    """Set up a problem with other readings. All policies infer the objective by the same `fit`."""
    policies = {
        "ids": on_box(by_ids, fit, design, ids=ids),
        "ids-logdet": on_box(by_ids, fit, design, ids=ids, gain="logdet"),
        "ucb": on_box(by_ucb, fit, design),
        "ei": on_box(by_ei, fit, design),
    }
    return Entry(summary, problem, policies, rounds, runs=3, batch=1, fit=fit, design=design)


def _gradient_entry(summary: str, problem: Maker) -> Entry:
    entry = feedback_entry(summary, problem, suggestions.gradient_model, GradientIDS, rounds=80)
    return entry.with_policies({"gradient-ascent": ascent()})


def ascent(**options: Any) -> Player:
    return lambda problem, seed: GradientAscent(problem.bounds, problem.runs, seed, **options)


def beamline_entry(summary: str, problem: Maker) -> Entry:
    policies: dict[str, Player] = {
        "ids": TunerPolicy,
        "ids-paired": partial(TunerPolicy, drift="paired"),
        "ucb": partial(TunerPolicy, policy="ucb"),
        "ei": partial(TunerPolicy, policy="ei"),
        "ucb-no-drift-model": partial(TunerPolicy, policy="ucb", drift="none"),
    }
    return Entry(summary, problem, policies, rounds=100, runs=4, batch=1)


def ares_entry(summary: str, problem: Maker, optics: Any = ares.optics) -> Entry:
    policies: dict[str, Player] = {
        "ids": _on_ares,
        "ids-simulator": partial(_on_ares, simulator=Simulator(optics, ares.PRIORS)),
        "ucb": partial(_on_ares, policy="ucb"),
        "ei": partial(_on_ares, policy="ei"),
    }
    return Entry(summary, problem, policies, rounds=40, runs=4, batch=1)


def _on_ares(problem: ares.Ares, seed: int, **options: Any) -> TunerPolicy:
    return TunerPolicy(problem, seed, drift="model" if problem.drifts else "none", **options)


# The problems whose policies do not follow from their kind.
SPECIAL: dict[str, SetUp] = {
    "laser-continuous": partial(
        feedback_entry, fit=suggestions.laser_model, ids=suggestions.laser_ids, rounds=50, design=2
    ),
    "gradient-peaks": _gradient_entry,
    "quadrature": partial(
        feedback_entry,
        fit=suggestions.quadrature_model,
        ids=suggestions.quadrature_ids,
        rounds=40,
        design=2,
    ),
    "ares-miswired": partial(ares_entry, optics=ares.miswired_optics),
}
