"""Finite partial monitoring, as a linear game on the simplex (Kirschner 2021, §7.3)."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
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
        signals: `k x d` integers or words. Only which of an action's signals are equal matters.
        actions, outcomes: Names for reports and plots.

    Attributes:
        signals: As integers. A word is its place in `words`, and `tell` takes either.
    """

    def __init__(
        self,
        rewards: Tensor,
        signals: Any,
        *,
        actions: Sequence[str] | None = None,
        outcomes: Sequence[str] | None = None,
    ) -> None:
        given = rewards
        rewards = checks.tensor("rewards", rewards, ("actions", "outcomes"))
        k, d = rewards.shape
        checks.integer("The number of actions", k, 1)
        checks.integer("The number of outcomes", d, 1, MAX_OUTCOMES)
        self.words = sorted({cell for cell in _cells(signals).flat if isinstance(cell, str)})
        signals = self._numbered(signals, only_words=True).to(rewards.device)
        checks.shaped("signals", signals, (k, d), remedy="Give one signal for each reward.")
        whole = (signals == signals.round()) & (signals.abs() < 2**53)
        checks.refuse("signals", signals, ~whole, "be words, or integers of at most 15 digits")
        self.rewards, self.signals = rewards.detach().clone(), signals.long()
        feedback = _feedback(self.signals)
        # A large common level would cost the differences their digits.
        self.level = float(self.rewards.median())
        super().__init__(rewards - self.level, feedback, NOISE_VAR, constraint=Simplex(d))
        self.rounding = checks.rounding(given)
        self._actions = _names("actions", actions, k)
        self.outcome_names = _names("outcomes", outcomes, d)

    @property
    def action_names(self) -> Sequence[str]:
        return self._actions

    def readings(self, actions: Tensor, observations: Any) -> Tensor:
        runs = actions.shape[0]
        signals = self._numbered(observations).to(actions.device)
        checks.shaped("signals", signals, (runs,), (runs, 1))
        # All outcomes that give an action's signal have the same reading, so any one will do.
        possible, outcomes = (self.signals[actions] == signals.reshape(runs, 1)).max(dim=-1)
        if not possible.all():
            run = int((~possible).nonzero()[0])
            raise self._impossible(int(actions[run]), signals.flatten()[run].item(), run)
        return self.feedback[actions, :, outcomes]

    def _impossible(self, action: int, signal: float, run: int) -> checks.InputError:
        words: dict[float, str] = dict(enumerate(map(repr, self.words)))

        def spelt(number: float) -> str:
            return words.get(number, f"{number:.15g}")

        possible = ", ".join(map(spelt, self.signals[action].unique().tolist()))
        return checks.InputError(
            f"Action {action} gives the signals [{possible}], but run {run} has {spelt(signal)}. "
            "Pass one of those."
        )

    def _numbered(self, signals: Any, only_words: bool = False) -> Tensor:
        """Replace each word by its place in `words`. `only_words` refuses numbers among them."""
        if self.words and not isinstance(signals, Tensor):
            cells = _cells(signals)
            for place, cell in np.ndenumerate(cells):
                if isinstance(cell, str) or only_words:
                    cells[place] = self.words.index(checks.one_of("signal", cell, self.words))
            signals = cells.tolist()
        return checks.tensor("signals", signals)

    def with_drift(self, drift_var: float | None = None) -> NoReturn:
        raise checks.InputError("A FiniteGame's signals are no numbers, so they cannot drift.")


def _cells(signals: Any) -> np.ndarray:
    return np.array([] if isinstance(signals, Tensor) else signals, dtype=object)


def _feedback(signals: Tensor) -> Tensor:
    """Return the `k x m x d` feedback maps of `k x d` signals.

    A signal is read as a one-hot vector, in a basis that leaves out its sum, which is always 1.
    """
    k, d = signals.shape
    codes = [_codes(row) for row in signals]
    feedback = codes[0].new_zeros(k, max(1, *map(len, codes)), d)
    for rows, code in zip(feedback, codes, strict=True):
        rows[: len(code)] = code
    return feedback


def _codes(signals: Tensor) -> Tensor:
    """Return the `(s - 1) x d` readings of one action, which has `s` different signals."""
    distinct, kinds = signals.unique(return_inverse=True)
    return torch.as_tensor(helmert(len(distinct)), device=signals.device)[:, kinds]


def _names(what: str, names: Sequence[str] | None, count: int) -> list[str]:
    result = [str(name) for name in (range(count) if names is None else names)]
    if len(result) != count:
        raise checks.InputError(f"{what} must hold {count} names, but holds {len(result)}.")
    return result
