"""Which knobs matter: what the model expects if one alone leaves the recommendation."""

from typing import Any, NamedTuple

import torch

from kids_bo.tuning.deciding.advice import Recommendation
from kids_bo.tuning.reports.estimates import changes_along
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.axes import STEP
from kids_bo.tuning.task.variables import Category, Variable

# A change is clear if it is so many standard deviations from none.
CLEAR = 2


class Influence(NamedTuple):
    """How much one knob matters. Each change of the objective has its standard deviation.

    Attributes:
        by_step: The change if the knob moves one step, in the worse direction.
        put_back: The change if it goes back to its value at the reference.
        matters: `"yes"`, `"no"` or `"unclear"`.
    """

    name: str
    by_step: tuple[float, float]
    put_back: tuple[float, float]
    matters: str

    @property
    def size(self) -> float:
        return max(abs(self.by_step[0]), abs(self.put_back[0]))


def influences(session: Session, advice: Recommendation) -> list[Influence]:
    """Return the influence of each free knob, with the largest first."""
    result = [_influence(session, advice, name) for name in session.task.space.axes]
    return sorted(result, key=lambda each: -each.size)


def _influence(session: Session, advice: Recommendation, name: str) -> Influence:
    space = session.task.space
    steps = _one_step(space.variables[name], advice.setting[name])
    curve = changes_along(session, advice.setting, name, [advice.reference[name], *steps])
    put_back, *stepped = zip(curve.change.tolist(), curve.change_std.tolist(), strict=True)
    by_step = min(stepped, key=lambda each: session.task.sign * each[0])
    if session.beliefs().idle[space.columns.index(name)]:
        matters = "no"
    elif any(abs(mean) > CLEAR * std for mean, std in (put_back, by_step)):
        matters = "yes"
    else:
        matters = "unclear"
    return Influence(name, by_step, put_back, matters)


def _one_step(knob: Variable, value: Any) -> list[Any]:
    """Return the values that lie one step from a value, or all values of a category."""
    if isinstance(knob, Category):
        return knob.offered
    scale = knob.scale
    step = STEP * scale.rise(knob.lower, knob.upper - knob.lower)
    if knob.grid and scale.is_linear:
        step = max(step, knob.grid.widest_gap)
    level = scale.level(value)
    ends = scale.numbers(torch.tensor([level - step, level + step], dtype=torch.float64))
    return [knob.clipped(end, last=knob.clipped(value)) for end in ends.tolist()]
