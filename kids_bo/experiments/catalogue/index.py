"""The named problems, each with the policies that can play it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from botorch.test_functions import Branin, Hartmann, SyntheticTestFunction

from kids_bo import checks
from kids_bo.acquisitions import GradientIDS, KernelizedIDS, QuadratureIDS
from kids_bo.experiments.catalogue import suggestions
from kids_bo.experiments.catalogue.entry import Entry, Player, on_game
from kids_bo.experiments.catalogue.finite import FINITE_PROBLEMS
from kids_bo.experiments.catalogue.glb import GLB_PROBLEMS
from kids_bo.experiments.catalogue.linear import LINEAR_PROBLEMS
from kids_bo.experiments.catalogue.players import SuggestionPolicy, TunerPolicy
from kids_bo.experiments.catalogue.suggestions import Fit, by_ei, by_ids, by_ucb
from kids_bo.games import LinearGame
from kids_bo.policies import EI, IDS, UCB, OnePointIDS, TwoPointIDS
from kids_bo.policies.ascent import GradientAscent
from kids_bo.problems import ares
from kids_bo.problems.beamline import Beamline
from kids_bo.problems.biases import Bias, Calibration, Drift
from kids_bo.problems.camelback import DriftingCamelback, camelback
from kids_bo.problems.functions import FunctionProblem
from kids_bo.problems.laser import ContinuousLaser, laser
from kids_bo.problems.peaks import Peaks
from kids_bo.problems.quadrature import Quadrature
from kids_bo.tuning import Simulator


def on_box(
    suggest: Callable[..., Any], fit: Fit = suggestions.stock_model, **options: Any
) -> Player:
    """Let a BoTorch loop play the problem's box."""
    step = partial(suggest, fit=fit, **options)
    return lambda problem, seed: SuggestionPolicy(problem.bounds, problem.runs, seed, step)


def both_gains(fit: Fit, ids: Callable[..., Any]) -> dict[str, Player]:
    return {
        "ids": on_box(by_ids, fit, ids=ids),
        "ids-logdet": on_box(by_ids, fit, ids=ids, gain="logdet"),
    }


def ascent(**options: Any) -> Player:
    return lambda problem, seed: GradientAscent(problem.bounds, problem.runs, seed, **options)


def camelback_entry(summary: str, bias: Callable[[], Bias] | None = None) -> Entry:
    policies = {
        "ids": on_game(IDS, drift=bias is not None),
        "ids-two-point": on_game(TwoPointIDS),
        "ids-one-point": on_game(OnePointIDS),
        "ucb": on_game(UCB),
        "ei": on_game(EI),
        "ucb-bias-model": on_game(UCB, drift=True),
    }
    summary = f"Camelback on a 30 × 30 grid{summary}"
    return Entry(summary, partial(camelback, bias=bias), policies, batch=10)


def laser_entry(plate_reads: bool, centre: tuple[float, float] = (0.5, 0.5)) -> Entry:
    policies = {
        "ids": on_game(IDS),
        "ids-logdet": on_game(IDS, gain="logdet"),
        "ucb": on_game(UCB),
        "ei": on_game(EI),
    }
    readers = "the plate or a screen" if plate_reads else "a screen alone"
    summary = f"Nine plate positions under a laser spot at {centre}, read by {readers}"
    return Entry(summary, partial(laser, centre=centre, plate_reads=plate_reads), policies, 2000)


def beamline_entry(summary: str, drift: str) -> Entry:
    policies: dict[str, Player] = {
        "ids": TunerPolicy,
        "ids-paired": partial(TunerPolicy, drift="paired"),
        "ucb": partial(TunerPolicy, policy="ucb"),
        "ei": partial(TunerPolicy, policy="ei"),
        "ucb-no-drift-model": partial(TunerPolicy, policy="ucb", drift="none"),
    }
    summary = f"Five magnets of a random beamline, tuned in short steps, {summary}"
    return Entry(summary, partial(Beamline, drift=drift), policies, rounds=100, runs=4, batch=1)


def ares_entry(summary: str, optics: Any = ares.optics, **variant: Any) -> Entry:
    player, simulator = partial(TunerPolicy, drift="none"), Simulator(optics, ares.PRIORS)
    policies: dict[str, Player] = {
        "ids": player,
        "ids-simulator": partial(player, simulator=simulator),
        "ucb": partial(player, policy="ucb"),
        "ei": partial(player, policy="ei"),
    }
    summary = f"Five magnets that aim a beam at a target, by four readings of a screen{summary}"
    return Entry(summary, partial(ares.Ares, **variant), policies, rounds=40, runs=4, batch=1)


def function_entry(function: SyntheticTestFunction) -> Entry:
    name, noise = type(function).__name__, function.noise_std or 0
    return Entry(
        f"{name} in {function.dim}-D with noise of standard deviation {noise}, on a fitted GP",
        partial(FunctionProblem, function=function),
        {"ids": on_box(by_ids, ids=KernelizedIDS), "ucb": on_box(by_ucb), "ei": on_box(by_ei)},
        rounds=50,
        runs=5,
        batch=1,
    )


PROBLEMS = {
    "camelback": camelback_entry(""),
    "camelback-drift": camelback_entry(", whose readings drift", Drift),
    "camelback-calibration": camelback_entry(", whose sensor shifts its own zero", Calibration),
    "camelback-drift-fitted": Entry(
        "Camelback anywhere in its box, whose readings drift, on a fitted GP",
        DriftingCamelback,
        {
            "ids": on_box(by_ids, suggestions.drift_model, ids=KernelizedIDS),
            "ucb-drift-model": on_box(by_ucb, suggestions.drift_model),
            "ucb": on_box(by_ucb),
            "ei": on_box(by_ei),
        },
        rounds=100,
        runs=3,
        batch=1,
    ),
    "laser-invasive": laser_entry(True),
    "laser-invasive-off-centre": laser_entry(True, (0.35, -0.2)),
    "laser-transductive": laser_entry(False),
    "laser-transductive-off-centre": laser_entry(False, (0.35, -0.2)),
    "laser-continuous": Entry(
        "A plate anywhere under a random laser spot, read by the plate or a screen, on a fitted GP",
        ContinuousLaser,
        {
            **both_gains(suggestions.laser_model, suggestions.laser_ids),
            "ucb": on_box(by_ucb, suggestions.laser_model, design=2),
            "ei": on_box(by_ei, suggestions.laser_model, design=2),
        },
        rounds=50,
        runs=3,
        batch=1,
    ),
    "gradient-peaks": Entry(
        "Four random peaks in 2-D, of which only the noisy gradient is read, on a fitted GP",
        Peaks,
        {**both_gains(suggestions.gradient_model, GradientIDS), "gradient-ascent": ascent()},
        rounds=80,
        runs=3,
        batch=1,
    ),
    "quadrature": Entry(
        "The mean of a random function over one of its three columns, on a fitted GP",
        Quadrature,
        {
            **both_gains(suggestions.quadrature_model, QuadratureIDS),
            "ucb": on_box(by_ucb, suggestions.quadrature_model, design=2),
        },
        rounds=40,
        runs=3,
        batch=1,
    ),
    "beamline": beamline_entry("under smooth drift", "smooth"),
    "beamline-step": beamline_entry("with a jump in the readings", "step"),
    "beamline-steady": beamline_entry("without drift", "none"),
    "ares": ares_entry(""),
    "ares-noisy": ares_entry(", with noise, and optics 5% off", noise_std=20e-6, flaws=0.05),
    "ares-miswired": ares_entry(", and a simulator with a wrong sign", ares.miswired_optics),
    "ares-finite": ares_entry(", which fail beyond its edge", finite=True),
    "branin": function_entry(Branin(noise_std=1.0)),
    "hartmann3": function_entry(Hartmann(3, noise_std=0.3)),
    "hartmann6": function_entry(Hartmann(6, noise_std=0.05)),
    **LINEAR_PROBLEMS,
    **FINITE_PROBLEMS,
    **GLB_PROBLEMS,
}


def game_of(name: str) -> LinearGame:
    """Return what the learner is told about a problem with one linear or finite game."""
    problem = PROBLEMS[checks.one_of("problem", name, PROBLEMS)].problem(1, 0)
    if not isinstance(game := getattr(problem, "game", None), LinearGame):
        raise checks.InputError(
            f"{name!r} is no linear or finite game. Choose a game such as 'dynamic-pricing'."
        )
    return game


def list_problems() -> dict[str, list[str]]:
    """Return the name of each problem, with the names of the policies that can play it."""
    return {name: list(entry.policies) for name, entry in PROBLEMS.items()}
