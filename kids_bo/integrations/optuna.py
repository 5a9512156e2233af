"""The Tuner as an Optuna sampler."""

import threading
import zlib
from collections.abc import Mapping
from typing import Any

from kids_bo import checks
from kids_bo.tuning import Tuner
from kids_bo.tuning.task.space import MAX_COLUMNS, MAX_VARIABLES
from kids_bo.tuning.task.variables import MAX_CATEGORIES, MAX_STEPS

with checks.extra("optuna"):
    from optuna.distributions import BaseDistribution, CategoricalDistribution
    from optuna.samplers import BaseSampler, RandomSampler
    from optuna.search_space import intersection_search_space
    from optuna.study import Study, StudyDirection
    from optuna.trial import FrozenTrial, TrialState

__all__ = ["IDSSampler"]

Space = Mapping[str, BaseDistribution]
# A broken constraint harms no machine here, so half a deviation of margin is enough.
CAUTION = 0.5


class IDSSampler(BaseSampler):
    """Chooses by IDS the parameters that all completed trials share, and any others at random.

    Args:
        seed: Fixes the suggestions. `None` draws one from torch's global generator.
        drift: As for the `Tuner`. Trials count as evenly spaced, in the order of their ends.
        beta: The squared confidence radius. Larger explores more.
        n_startup_trials: So many completed trials are drawn at random first, lest the search
            settle on the first peak that it meets.
    """

    def __init__(
        self,
        seed: int | None = 0,
        *,
        drift: str = "none",
        beta: float | None = None,
        n_startup_trials: int = 10,
    ) -> None:
        self._options: dict[str, Any] = {
            "seed": checks.seed(seed),
            "drift": checks.one_of("drift", drift, ("none", "model", "moving")),
            "beta": None if beta is None else checks.number("beta", beta),
        }
        self._startup = checks.integer("n_startup_trials", n_startup_trials, 0)
        self._cache = _Cache()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Space:
        if len(study.directions) > 1:
            raise checks.InputError(
                f"IDSSampler needs one objective, but the study has {len(study.directions)}. "
                "Return a weighted sum, or make the others constraints."
            )
        shared = intersection_search_space(study.get_trials(deepcopy=False))
        space = {name: each for name, each in shared.items() if _can_be_knob(each)}
        columns = sum(map(_columns, space.values()))
        if len(space) > MAX_VARIABLES or columns > MAX_COLUMNS:
            raise checks.InputError(
                f"IDSSampler takes up to {MAX_VARIABLES} parameters, or {MAX_COLUMNS} if each "
                f"choice counts as one, but the study has {len(space)} and {columns}. Fix some, or "
                "use another sampler."
            )
        return space

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Space
    ) -> dict[str, Any]:
        completed = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if not search_space or len(completed) < self._startup:
            return {}
        with self._cache.lock:
            trials = study.get_trials(deepcopy=False)
            tuner = self._cache.tuner(study, trials, search_space, self._options)
            running = (each for each in trials if each.state == TrialState.RUNNING)
            settings = (self._cache.setting_of(each, search_space) for each in running)
            pending = [each for each in settings if each]
            params = _params(search_space, tuner.ask(pending=pending))
            self._cache.proposed[trial.number] = params
            return params

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        # Each trial has its own draws, so that resumed and parallel studies repeat none.
        seed = zlib.crc32(repr((self._options["seed"], trial.number, param_name)).encode())
        sampler = RandomSampler(seed)
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def recommend(self, study: Study) -> dict[str, Any]:
        """Return the best shared parameters. Under noise, `study.best_params` are partly luck."""
        if not (space := self.infer_relative_search_space(study, None)):
            raise checks.InputError(
                "recommend needs completed trials that share a parameter, but the study has none. "
                "Run study.optimize first."
            )
        with self._cache.lock:
            tuner = self._cache.tuner(study, study.get_trials(deepcopy=False), space, self._options)
            return _params(space, tuner.recommend().setting)


class _Cache:
    """Tells a Tuner only the new trials, unless the study or its space has changed."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.proposed: dict[int, dict[str, Any]] = {}  # Our parameters, by the trial's number.
        self._subject: Any = None  # The direction, the space and the constraints of the tuner.
        self._told: list[FrozenTrial] = []

    def __reduce__(self) -> tuple:
        """Begin empty in a copy or a pickle, since the study gives everything again."""
        return _Cache, ()

    def tuner(
        self, study: Study, trials: list[FrozenTrial], space: Space, options: dict[str, Any]
    ) -> Tuner:
        ended = [each for each in trials if each.state.is_finished()]
        ended.sort(key=lambda each: (each.datetime_complete, each.number))
        limits = sorted({name for each in ended for name in each.constraints})
        subject = study.direction, dict(space), limits
        is_continued = _identities(ended[: len(self._told)]) == _identities(self._told)
        if subject != self._subject or not is_continued:
            self._tuner = _new_tuner(study, space, limits, options)
            self._subject = subject
            self._told = []
        for trial in ended[len(self._told) :]:
            self._tell(trial, space, limits)
            self._told.append(trial)
        return self._tuner

    def setting_of(self, trial: FrozenTrial, space: Space) -> dict[str, Any] | None:
        # A trial shows a parameter only once its objective has asked for it.
        return _setting(space, self.proposed.get(trial.number, {}) | trial.params)

    def _tell(self, trial: FrozenTrial, space: Space, limits: list[str]) -> None:
        """Tell a trial, unless it lacks a parameter or was completed without a constraint."""
        setting = self.setting_of(trial, space)
        constraints = {_limit(name): trial.constraints.get(name) for name in limits}
        is_complete = trial.state == TrialState.COMPLETE
        if not setting or (is_complete and None in constraints.values()):
            return
        # A pruned trial's last value is of a run cut short, so it counts as a failure.
        value = trial.value if is_complete else None
        self._tuner.tell(setting, {"value": value, **constraints})


def _new_tuner(study: Study, space: Space, limits: list[str], options: dict[str, Any]) -> Tuner:
    sense = "maximize" if study.direction == StudyDirection.MAXIMIZE else "minimize"
    return Tuner(
        {_knob(name): _traits(each) for name, each in space.items()},
        constraints={_limit(name): (None, 0) for name in limits},
        caution=CAUTION,
        **{sense: "value", **options},
    )


def _identities(trials: list[FrozenTrial]) -> list[tuple]:
    return [(each.number, each.datetime_complete) for each in trials]


def _knob(name: str) -> str:
    """Return the Tuner's name for a parameter, which cannot clash with any other name."""
    return f"parameter {name!r}"


def _limit(name: str) -> str:
    return f"constraint {name!r}"


def _columns(distribution: Any) -> int:
    return len(distribution.choices) if isinstance(distribution, CategoricalDistribution) else 1


def _can_be_knob(distribution: Any) -> bool:
    if distribution.single():
        return False
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices) <= MAX_CATEGORIES
    width = distribution.high - distribution.low
    return distribution.step is None or width / distribution.step <= MAX_STEPS


def _traits(distribution: Any) -> dict[str, Any]:
    """Describe a knob. Its categories are named "0", "1" and so on, as choices may be anything."""
    if isinstance(distribution, CategoricalDistribution):
        return {"values": [str(place) for place in range(len(distribution.choices))]}
    ends = distribution.low, distribution.high
    return {"bounds": ends, "step": distribution.step, "log": distribution.log}


def _setting(space: Space, params: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return `None` for parameters of which one is missing, or not of this space."""
    result = {}
    for name, distribution in space.items():
        try:
            number = distribution.to_internal_repr(params[name])
        except (KeyError, ValueError):
            return None
        is_category = isinstance(distribution, CategoricalDistribution)
        result[_knob(name)] = str(int(number)) if is_category else number
    return result


def _params(space: Space, setting: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: each.to_external_repr(float(setting[_knob(name)])) for name, each in space.items()
    }
