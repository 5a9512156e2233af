"""Compiles a round of `IDS` to machine code, from the very functions that play it uncompiled.

Each half of the round is traced once into a graph of tensor operations, so that the compiler never
sees our objects. A graph cannot branch on values or use our generator, so it gets `Dice`.
"""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Generator, Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from kids_bo import checks
from kids_bo.ids.distribution import Mixture
from kids_bo.ids.sampling import Dice
from kids_bo.policies.estimator import LinearEstimator
from kids_bo.policies.rule import Decision

# A round breaks at most four ties, and makes one draw.
ROLLS = 5
# The estimator's tensors that change from round to round.
STATE = "_moments", "rewards", "reward_variance", "_feedback_covariance", "information"

# From a belief, `runs x 1` squared radii and the round's random numbers to its decision.
Decide = Callable[[LinearEstimator, Tensor, Dice], Decision]


class CompiledRound:
    """Does the work of an estimator's `learn`, and of a function that decides from it."""

    def __init__(self, estimator: LinearEstimator, decide: Decide) -> None:
        self._estimator, self._decide = estimator, decide
        self._names = [name for name in STATE if getattr(estimator, name) is not None]
        self._state = [getattr(estimator, name) for name in self._names]
        runs, m = len(estimator.rewards), estimator.feedback.shape[-2]
        zeros = estimator.rewards.new_zeros
        self._beta, self._rolls = zeros(runs, 1), zeros(ROLLS, runs)
        self._decide_code = _compiled(self._flat_decide, [self._beta, self._rolls, *self._state])
        examples = [zeros(runs, dtype=torch.long), zeros(runs, m), *self._state]
        self._learn_code = _compiled(self._flat_learn, examples)

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code cannot be pickled, so a copy compiles again."""
        return CompiledRound, (self._estimator, self._decide)

    def decide(self, beta: Tensor | float, generator: Generator) -> Decision:
        self._beta[:] = beta
        self._rolls.uniform_(generator=generator)
        gaps, gains, *mixture, actions = self._decide_code(self._beta, self._rolls, *self._state)
        return Decision(gaps, gains, Mixture(*mixture), actions)

    def learn(self, actions: Tensor, observations: Tensor) -> None:
        self._learn_code(actions.contiguous(), observations.contiguous(), *self._state)

    # The two functions that are traced take and return nothing but tensors.

    def _flat_decide(self, beta: Tensor, rolls: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        gaps, gains, mixture, actions = self._decide(self._estimator_with(state), beta, Dice(rolls))
        return gaps, gains, *mixture, actions

    def _flat_learn(self, actions: Tensor, observations: Tensor, *state: Tensor) -> tuple[()]:
        self._estimator_with(state).learn(actions, observations)
        return ()

    def _estimator_with(self, state: Sequence[Tensor]) -> LinearEstimator:
        estimator = copy.copy(self._estimator)
        vars(estimator).update(zip(self._names, state, strict=True))
        return estimator


@torch.inference_mode()
def _compiled(function: Callable[..., Any], examples: Sequence[Tensor]) -> Callable[..., Any]:
    """Compile now, and on copies of the arguments, which the function may change."""
    # Importing the compiler adds warning filters, and it warns of its own future.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from torch._inductor import compile as compile_graph
        from torch._inductor.exc import CppCompileError, InductorError, InvalidCxxCompiler

        examples = [each.clone() for each in examples]
        graph = make_fx(lambda *tensors: function(*tensors))(*examples)
        try:
            return compile_graph(graph, [*examples])
        except InductorError as error:
            if not isinstance(error.inner_exception, InvalidCxxCompiler | CppCompileError):
                raise
            raise checks.InputError(
                "compile=True needs a working C++ compiler, but torch reports: "
                f"{str(error).splitlines()[0]}. Install g++ or clang, or leave out compile."
            ) from error
