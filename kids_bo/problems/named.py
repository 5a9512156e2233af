"""The problems that have names."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, isclass, signature
from typing import Any, NamedTuple

from botorch.test_functions import Branin, Hartmann, SyntheticTestFunction
from torch import Tensor

from kids_bo import checks
from kids_bo.games import classics
from kids_bo.problems import contextual, glb, linear, outcomes
from kids_bo.problems.actions import guarded
from kids_bo.problems.ares import Ares
from kids_bo.problems.base import Problem
from kids_bo.problems.beamline import Beamline
from kids_bo.problems.camelback import DriftingCamelback, camelback
from kids_bo.problems.functions import FunctionProblem
from kids_bo.problems.laser import ContinuousLaser, laser, original_laser
from kids_bo.problems.peaks import Peaks
from kids_bo.problems.quadrature import Quadrature

# What a maker that takes any further keywords hands on to its linear game.
GAME_SETTINGS = "noise_var", "norm_bound", "prior_var"


class Named(NamedTuple):
    summary: str
    make: Callable[..., Problem]  # Takes the number of runs, a seed, and its settings by keyword.


def get(name: str, runs: int = 1, seed: int = 0, **settings: Any) -> Problem:
    """Return a problem that `kids-bo list` names.

    Args:
        runs: The number of independent plays.
        seed: Draws their instances and noise.
        settings: Change the problem. An unknown one is refused, with a list of those that it has.
    """
    make = NAMED[checks.one_of("problem", name, NAMED)].make
    checks.named(f"get({name!r}, ...)", settings, (), _settings_of(make))
    problem = guarded(make(checks.integer("runs", runs, 1), checks.seed(seed), **settings))
    problem.catalogued, problem.recipe = name, partial(get, name, **settings)
    return problem


def as_problem(given: Any) -> Problem:
    if isinstance(given, str):
        return get(given)
    if isinstance(given, SyntheticTestFunction):
        return FunctionProblem(1, 0, given)
    if isclass(given) and issubclass(given, Problem):
        return given(runs=1, seed=0)
    if not isinstance(given, Problem):
        raise checks.InputError(
            "problem must be a name, a Problem or a BoTorch SyntheticTestFunction with one "
            f"objective, but got {given!r:.80}. Pass for example 'camelback' or Branin()."
        )
    _refuse_changes(given)
    return given


def _refuse_changes(problem: Problem) -> None:
    """A problem is built anew for each policy, which would lose what was assigned to it since."""
    if not hasattr(problem, "seed"):
        raise checks.InputError(
            f"{type(problem).__name__}'s __init__ must call super().__init__(runs, seed), but has "
            "not. Add that."
        )
    fresh = problem.recipe(problem.runs, problem.seed)
    for name, value in vars(problem).items():
        is_setting = name[0] != "_" and name != "rounds"
        if is_setting and _differs(value, getattr(fresh, name, None)):
            raise checks.InputError(
                f"problem is built anew for each policy, but its {name!r} has changed since it was "
                "built. Pass a fresh one, and give it its settings as arguments."
            )


def _differs(value: Any, fresh: Any) -> bool:
    if isinstance(value, Tensor):
        return not (isinstance(fresh, Tensor) and value.equal(fresh))
    return isinstance(value, int | float | str) and value != fresh


def _settings_of(make: Callable[..., Problem]) -> list[str]:
    _runs, _seed, *parameters = signature(make).parameters.values()
    groups = (GAME_SETTINGS if p.kind is Parameter.VAR_KEYWORD else [p.name] for p in parameters)
    return [name for group in groups for name in group]


def _function(kind: Callable[..., SyntheticTestFunction], name: str, noise_std: float) -> Named:
    def make(runs: int, seed: int, noise_std: float = noise_std) -> Problem:
        return FunctionProblem(runs, seed, kind(noise_std=checks.number("noise_std", noise_std)))

    return Named(f"{name} with noise of standard deviation {noise_std}, on a fitted GP", make)


def _laser(plate_reads: bool, centre: tuple[float, float] = (0.5, 0.5)) -> Named:
    readers = "the plate or a screen" if plate_reads else "a screen alone"
    summary = f"Nine plate positions under a laser spot at {centre}, read by {readers}"
    return Named(summary, partial(laser, centre=centre, plate_reads=plate_reads))


def _confounded(confounder: str, bias: str) -> Named:
    return Named(
        f"20 random arms in 4-D, {bias}", partial(linear.confounded, confounder=confounder)
    )


_CAMEL = "Camelback on a 30 × 30 grid"
_BEAMLINE = "Five magnets of a random beamline, tuned in short steps"
_ARES = "Five magnets that aim a beam at a target, by four readings of a screen"
_ORIGINAL = "The thesis author's laser, whose screen is as noisy as its plate"
_poisson = partial(glb.circle, link="poisson", norm=1.5, bound=2)

NAMED = {
    "camelback": Named(_CAMEL, camelback),
    "camelback-drift": Named(f"{_CAMEL}, whose readings drift", partial(camelback, bias="drift")),
    "camelback-calibration": Named(
        f"{_CAMEL}, whose sensor shifts its own zero", partial(camelback, bias="calibration")
    ),
    "camelback-drift-fitted": Named(
        "Camelback anywhere in its box, whose readings drift, on a fitted GP", DriftingCamelback
    ),
    "laser-invasive": _laser(True),
    "laser-invasive-off-centre": _laser(True, (0.35, -0.2)),
    "laser-transductive": _laser(False),
    "laser-transductive-off-centre": _laser(False, (0.35, -0.2)),
    "laser-original-invasive": Named(
        f"{_ORIGINAL}, read by either", partial(original_laser, plate_reads=True)
    ),
    "laser-original-transductive": Named(
        f"{_ORIGINAL}, read by the screen alone", partial(original_laser, plate_reads=False)
    ),
    "laser-continuous": Named(
        "A plate anywhere under a random laser spot, read by the plate or a screen, on a fitted GP",
        ContinuousLaser,
    ),
    "gradient-peaks": Named(
        "Four random peaks in 2-D, of which only the noisy gradient is read, on a fitted GP", Peaks
    ),
    "quadrature": Named(
        "The mean of a random function over one of its three columns, on a fitted GP", Quadrature
    ),
    "beamline": Named(f"{_BEAMLINE}, under smooth drift", Beamline),
    "beamline-step": Named(
        f"{_BEAMLINE}, with a jump in the readings", partial(Beamline, drift="step")
    ),
    "beamline-steady": Named(f"{_BEAMLINE}, without drift", partial(Beamline, drift="none")),
    "ares": Named(_ARES, Ares),
    "ares-noisy": Named(
        f"{_ARES}, with noise, and optics 5% off", partial(Ares, noise_std=20e-6, flaws=0.05)
    ),
    "ares-miswired": Named(f"{_ARES}, and a simulator with a wrong sign", Ares),
    "ares-finite": Named(f"{_ARES}, which fail beyond its edge", partial(Ares, finite=True)),
    "branin": _function(Branin, "Branin in 2-D", 1.0),
    "hartmann3": _function(partial(Hartmann, 3), "Hartmann in 3-D", 0.3),
    "hartmann6": _function(partial(Hartmann, 6), "Hartmann in 6-D", 0.05),
    "random-arms": Named("6 random arms in 2-D", linear.random_arms),
    "unequal-noise": Named(
        "30 random arms in 3-D, with known and unequal noise", linear.unequal_noise
    ),
    "two-spheres": Named("Good noisy arms around slightly worse quiet ones", linear.two_spheres),
    "end-of-optimism": Named("Three arms, of which the worst teaches most", linear.end_of_optimism),
    "dueling": Named("Duels among 6 random items in 2-D", linear.dueling),
    "localized-dueling": Named(
        "Three items in a row, of which only neighbours duel", linear.localized_dueling
    ),
    "confounded-none": _confounded("none", "without a bias"),
    "confounded-repeat": _confounded("repeat", "read less the last round's reward"),
    "confounded-drift": _confounded("drift", "read as changes under a steady drift"),
    "apple-tasting": Named(
        "Sell an apple unseen, or taste it", outcomes.of(classics.apple_tasting)
    ),
    "label-efficient": Named(
        "Guess a label blindly, or buy it", outcomes.of(classics.label_efficient)
    ),
    "dynamic-pricing": Named(
        "Three prices, and only whether each sale was made", outcomes.of(classics.dynamic_pricing)
    ),
    "bernoulli-bandit": Named(
        "Three coins, as a finite game", outcomes.of_coins(classics.bernoulli_bandit)
    ),
    "finite-dueling": Named(
        "Duels of three coins, as a finite game", outcomes.of_coins(classics.finite_dueling)
    ),
    "blind-choice": Named(
        "No feedback, but one action that is always better", outcomes.of(classics.blind_choice)
    ),
    "random-contexts": Named("5 contexts of 20 random arms in 4-D", contextual.random_contexts),
    "other-context": Named(
        "A choice whose answer only another context can teach", contextual.other_context
    ),
    "air-quality": Named(
        "Traffic plans by the weather, read by simulated stations", contextual.air_quality
    ),
    "ice-cream-survey": Named(
        "Sell a recipe, or give it away for a rating; the ratings are synthetic",
        partial(contextual.ice_cream, survey=True),
    ),
    "ice-cream-bandit": Named(
        "The same, where every sale is rated", partial(contextual.ice_cream, survey=False)
    ),
    "logistic": Named("Success or failure of 20 arms on a circle", glb.circle),
    "poisson": Named("Counts from 20 arms on a circle", _poisson),
    "logistic-uneven": Named(
        "Successes of 20 arms of uneven length", partial(glb.circle, uneven=True)
    ),
    "poisson-uneven": Named("Counts from 20 arms of uneven length", partial(_poisson, uneven=True)),
    "logistic-5d": Named("Successes of 20 random arms in 5-D", partial(glb.random_arms, d=5, k=20)),
    "logistic-20d": Named(
        "Successes of 50 random arms in 20-D", partial(glb.random_arms, d=20, k=50)
    ),
    "logistic-switch": Named(
        "The circle, whose parameter jumps after 500 rounds",
        partial(glb.circle, angle=lambda round_: 0.3 if round_ <= 500 else 2.3),
    ),
    "logistic-rotating": Named(
        "The circle, whose parameter turns by 3 radians in 1,000 rounds",
        partial(glb.circle, angle=lambda round_: 0.3 + 0.003 * round_),
    ),
    "logistic-contextual": Named(
        "10 new random arms in 5-D in every round",
        partial(glb.random_arms, d=5, k=10, changing=True),
    ),
    "logistic-ball": Named("Successes of any arm in the unit ball in 3-D", glb.ball),
}
