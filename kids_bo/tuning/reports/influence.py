"""Which knobs matter: what the model expects if one alone leaves the recommendation."""

from typing import Any, NamedTuple

import torch

from kids_bo.tuning.deciding.advice import Recommendation
from kids_bo.tuning.reports.estimates import changes_along
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.axes import STEP
from kids_bo.tuning.task.variables import Category, Variable


class Influence(NamedTuple):
    """Changes of the objective, each with its standard deviation."""

    name: str
    by_step: tuple[float, float]  # In the worse direction.
    put_back: tuple[float, float]  # To the reference.
    matters: str  # In a word.

    @property
    def size(self) -> float:
        return max(abs(self.by_step[0]), abs(self.put_back[0]))


def influences(session: Session, advice: Recommendation) -> list[Influence]:
    """Return those of the free knobs, with the largest first."""
    space, sign, result = session.task.space, session.task.sign, []
    for name in space.axes:
        values = [advice.reference[name], *_one_step(space.variables[name], advice.setting[name])]
        curve = changes_along(session, advice.setting, name, values)
        put_back, *stepped = zip(curve.change.tolist(), curve.change_std.tolist(), strict=True)
        by_step = min(stepped, key=lambda each: sign * each[0])
        is_clear = any(abs(mean) > 2 * std for mean, std in (put_back, by_step))
        is_idle = session.beliefs().idle[space.columns.index(name)]
        matters = "no" if is_idle else "yes" if is_clear else "unclear"
        result.append(Influence(name, by_step, put_back, matters))
    return sorted(result, key=lambda each: -each.size)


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
