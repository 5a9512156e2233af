"""The kinds of measurement among which an acquisition chooses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models import Functional, stack
from kids_bo.models.beliefs.moments import Belief, spread
from kids_bo.models.functionals.base import AtPoints, functional_at

Noise = Callable[[Tensor], Tensor] | Tensor | float

# As a share of the feedback's spread. It keeps gains finite where readings are exact.
NOISE_FLOOR = 1e-8


@dataclass(frozen=True)
class Measurement:
    """One way to measure at a point.

    Args:
        feedback: Maps `... x d` points to the functional that is read there, such as `Gradient`.
        noise: The variance of a reading: a number, one for each of the `m` components, or a
            function from the points to `...` or `... x m` variances. The default is that of the
            model's readings of this kind.
        cost: What a reading costs, in the units of the reward.
        earns: Whether the point's reward is earned meanwhile. A screen in the beam earns 0.
    """

    feedback: AtPoints
    noise: Noise | None = None
    cost: float = 0.0
    earns: bool = True

    def __post_init__(self) -> None:
        if callable(self.cost):
            raise checks.InputError(
                "Measurement's cost must be a number, but got a function. Pass a cost that depends "
                "on the point to the acquisition, as cost_model=."
            )
        checks.number("cost", self.cost)
        if self.noise is not None and not callable(self.noise):
            checks.variances("noise", self.noise, (), ("m",))


class Menu:
    """The feedback and noise of actions, each of which is a point and the index of a kind."""

    def __init__(
        self, kinds: Sequence[Measurement], belief: Belief, probes: Tensor, dtype: torch.dtype
    ) -> None:
        self.kinds, self._belief, self._dtype = kinds, belief, dtype
        self.costs = probes.new_tensor([float(kind.cost) for kind in kinds])
        self.earns = probes.new_tensor([bool(kind.earns) for kind in kinds])
        self._floors = [
            NOISE_FLOOR * spread(belief, functional_at("feedback", kind.feedback, probes))
            for kind in kinds
        ]
        self.sizes = [len(floor) for floor in self._floors]
        for index in range(len(kinds)):
            self.read(probes, index)

    def read(self, X: Tensor, kind: Tensor | int) -> tuple[Functional, Tensor]:
        """Return the feedback at `... x d` points, and its `... x m` noise variances."""
        if isinstance(kind, Tensor):
            # To batch several kinds, each action reads all, and those not chosen with weight 0.
            parts = {index: self.read(X, index) for index in kind.unique().tolist() or [0]}
            masked = (feedback * (kind == index) for index, (feedback, _) in parts.items())
            return stack(*masked), torch.cat([noise for _, noise in parts.values()], dim=-1)
        measurement = self.kinds[kind]
        feedback = functional_at("feedback", measurement.feedback, X)
        shape = (*X.shape[:-1], feedback.size)
        if measurement.noise is None:
            variance = self._belief.noise_var(feedback)
        elif callable(measurement.noise):
            variance = measurement.noise(X.to(self._dtype))
            variance = checks.variances("noise(X)", variance, shape[:-1], shape, ())
            variance = variance.unsqueeze(-1) if variance.shape == shape[:-1] else variance
        else:
            variance = checks.tensor("noise", measurement.noise, (), shape[-1:]).to(X)
        return feedback, variance.maximum(self._floors[kind]).expand(shape)


def kinds_of(feedback: AtPoints | Sequence[Measurement], noise: Noise | None) -> list[Measurement]:
    if not isinstance(feedback, Sequence):
        return [Measurement(feedback, noise)]
    if noise is not None or not feedback or not all(isinstance(m, Measurement) for m in feedback):
        raise checks.InputError(
            "A list as feedback must hold one or more Measurements, and noise then belongs in each "
            f"of them; but got {feedback!r} and noise={noise!r}. Pass for example "
            "[Measurement(Value), Measurement(Gradient, noise=0.1, cost=0.5)]."
        )
    return list(feedback)
