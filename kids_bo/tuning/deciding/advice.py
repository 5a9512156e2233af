"""The setting that we recommend, and an honest account of its gain."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.ids.gaps import upper_bounds
from kids_bo.models.drift.fitting import chance_of_no_effect, plausible_steps
from kids_bo.models.drift.gp import DriftGP, Values
from kids_bo.tuning.deciding.search import Search
from kids_bo.tuning.model.beliefs import Beliefs
from kids_bo.tuning.task.space import Setting, Space

# A recommendation keeps the limits by the first of these standard deviations that it can.
CAUTIONS = (1.0, 0.0)
CLEARANCE = 0.15
HYPERPARAMETER_DRAWS = 8
# In its own standard deviations, a gain that is no reason to prefer a setting.
NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class Recommendation:
    """What `Tuner.recommend` returns.

    Attributes:
        setting: The best setting that the readings support, within the bounds and constraints.
        gain: How much better the objective is there than at `reference`, with the drift removed.
            It is positive when better, also when minimizing.
        gain_std: Its standard deviation.
        reference: `start` or, without one, the setting of the first successful reading.
    """

    setting: dict[str, float]
    gain: float
    gain_std: float
    reference: dict[str, float]


def recommendation(
    space: Space, beliefs: Beliefs, model: DriftGP, reference: Setting, generator: Generator
) -> Recommendation:
    # A setting that has been read can be read, whatever failed around it.
    beliefs = beliefs._replace(failures=None)
    for caution in CAUTIONS:
        search = Search(beliefs, model, space.box(), caution, generator)
        found = search.allowed(search.best_visited())
        if visited := len(found.X):
            break
    else:
        raise checks.InputError(
            "recommend() needs a setting that keeps the constraints, but none that was read within "
            "the bounds is believed to. Take more readings, or relax the constraints."
        )

    def surest(found: Values) -> Tensor:
        """Discount guesses far from any reading, and trust none that is close to a failure."""
        worst = upper_bounds(-found.mean, model.readings(found)[1], 0.25)
        distances = torch.cdist(found.X[visited:], beliefs.trouble)
        worst[visited:][(distances < CLEARANCE).any(dim=-1)] = torch.inf
        return found.X[worst.argmin(), None]

    best = surest(search.refined(found, surest, (0.3, 0.2, 0.1, 0.05, 0.02)))
    origin, doubt = space.points([reference]), chance_of_no_effect(model)
    gain, gain_std = _gain(model, torch.cat([best, origin]), doubt, generator)
    fitted = model.fit.scale * (model.at(best).mean - model.at(origin).mean)
    if abs(gain) < NEGLIGIBLE * gain_std and fitted < gain_std / 2:
        # A scan looks just like a drift, and leaves the model no favourite. The readings have one.
        read = torch.cat([search.allowed(search.best_visited(model.series.y)).X, best])[:1]
        own, own_std = _gain(model, torch.cat([read, origin]), doubt, generator)
        if own > -NEGLIGIBLE * own_std:
            best, gain, gain_std = read, own, own_std
    return Recommendation(space.setting(best[0]), gain, gain_std, dict(reference))


def _gain(model: DriftGP, ends: Tensor, doubt: float, generator: Generator) -> tuple[float, float]:
    """Compare two points, under several plausible sets of hyperparameters."""
    steps = plausible_steps(model, HYPERPARAMETER_DRAWS, generator)
    moments = []
    for step in torch.cat([0 * steps[:1], steps, -steps]):
        other = DriftGP(model.series, model.fit._replace(scores=model.fit.scores + step))
        best, reference = other.at(ends[:1]), other.at(ends[1:])
        moments.append(
            torch.cat([best.mean - reference.mean, other.difference_variance(best, reference)])
        )
    means, variances = torch.stack(moments).T
    # The best of many noisy means looks like a gain even where the settings do nothing.
    gain = float(means[0])
    variance = float((variances + (means - gain).square()).mean()) + doubt * gain**2
    return model.fit.scale * (1 - doubt) * gain, model.fit.scale * variance**0.5
