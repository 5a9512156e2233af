"""Finite partial monitoring, as a linear game on the simplex (Kirschner 2021, §7.3)."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from scipy.linalg import helmert
from torch import Tensor

from kids_bo import checks
from kids_bo.games.constraints import Simplex
from kids_bo.games.linear import LinearGame

# Along any direction a one-hot vector spans at most √2, so by Hoeffding's lemma this is valid.
NOISE_VAR = 0.5
MAX_OUTCOMES = 1024


class FiniteGame(LinearGame):
    """Each round draws a hidden outcome `x`. Action `a` earns `rewards[a, x]`, which stays hidden
    too, and shows `signals[a, x]`. The parameter is the outcomes' distribution.

    Args:
        rewards: `k x d`.
        signals: `k x d` integers. Only which of an action's signals are equal matters.
        actions, outcomes: Names for reports and plots.
    """

    def __init__(
        self,
        rewards: Tensor,
        signals: Tensor,
        *,
        actions: Sequence[str] | None = None,
        outcomes: Sequence[str] | None = None,
    ) -> None:
        rewards = checks.tensor("rewards", rewards, ("actions", "outcomes"))
        k, d = rewards.shape
        checks.integer("The number of actions", k, 1)
        checks.integer("The number of outcomes", d, 1, MAX_OUTCOMES)
        signals = checks.tensor("signals", signals).to(rewards.device)
        checks.shaped("signals", signals, (k, d), remedy="Give one signal for each reward.")
        whole = (signals == signals.round()) & (signals.abs() < 2**53)
        checks.refuse("signals", signals, ~whole, "be integers of at most 15 digits")
        self.signals = signals.long()
        # A signal is read as a one-hot vector, in a basis that leaves out its sum, which is 1.
        codes = [_codes(row) for row in self.signals]
        feedback = rewards.new_zeros(k, max(1, *map(len, codes)), d)
        for rows, code in zip(feedback, codes, strict=True):
            rows[: len(code)] = code
        super().__init__(rewards, feedback, NOISE_VAR, constraint=Simplex(d))
        self._actions, self.outcome_names = (
            _names("actions", actions, k),
            _names("outcomes", outcomes, d),
        )

    @property
    def rewards(self) -> Tensor:
        return self.features

    @property
    def action_names(self) -> Sequence[str]:
        return self._actions

    def readings(self, actions: Tensor, observations: Any) -> Tensor:
        runs = actions.shape[0]
        signals = checks.tensor("signals", observations, (runs,), (runs, 1)).to(actions.device)
        possible, outcomes = (self.signals[actions] == signals.reshape(runs, 1)).max(dim=-1)
        if not possible.all():
            run = int((~possible).nonzero()[0])
            action = int(actions[run])
            raise checks.InputError(
                f"Action {action} gives the signals {self.signals[action].unique().tolist()}, but "
                f"run {run} has {signals.flatten()[run]:g}. Pass an entry of signals[{action}]."
            )
        return self.feedback[actions, :, outcomes]

    def with_drift(self, drift_var: float | None = None) -> NoReturn:
        raise checks.InputError("A FiniteGame's signals are no numbers, so they cannot drift.")


def _codes(signals: Tensor) -> Tensor:
    """Return the `(s - 1) x d` readings of one action, which has `s` different signals."""
    distinct, kinds = signals.unique(return_inverse=True)
    return torch.as_tensor(helmert(len(distinct)), device=signals.device)[:, kinds]


def _names(what: str, names: Sequence[str] | None, count: int) -> list[str]:
    result = [str(name) for name in (range(count) if names is None else names)]
    if len(result) != count:
        raise checks.InputError(f"{what} must hold {count} names, but holds {len(result)}.")
    return result
