"""BoTorch's `objective` and `constraints`, as beliefs about one function each."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from botorch.acquisition.objective import (
    ConstrainedMCObjective,
    MCAcquisitionObjective,
    PosteriorTransform,
    ScalarizedPosteriorTransform,
)
from botorch.acquisition.risk_measures import RiskMeasureMCObjective
from botorch.exceptions import UnsupportedError
from botorch.models import ModelList, SingleTaskGP
from botorch.models.model import Model
from torch import Tensor

from kids_bo import checks
from kids_bo.acquisitions.adapters import belief_of, device_of
from kids_bo.acquisitions.structure import PERTURBED, refuse_perturbations
from kids_bo.models.beliefs.composite import CompositeBelief
from kids_bo.models.beliefs.moments import Belief

# Each maps `... x m` outcomes to `...` values, which are at most 0 where it holds.
OutcomeConstraints = Sequence[Callable[[Tensor], Tensor]]


def reward_and_limits(
    model: Model,
    transform: PosteriorTransform | None,
    objective: MCAcquisitionObjective | None,
    constraints: OutcomeConstraints | None,
    maximize: bool,
) -> tuple[Belief, list[Belief]]:
    """Return the belief about what is maximized, and about each constraint's value."""
    objective, constraints = _checked(objective, constraints)
    refuse_perturbations(model, transform)
    if not maximize and transform is not None:
        raise checks.InputError(
            "maximize=False and posterior_transform both came. Negate the transform's weights, "
            "or wrap the sign in an objective such as GenericMCObjective."
        )
    outcomes = _outcomes(model, transform) if objective is not None or constraints else []
    limits: list[Belief] = [
        CompositeBelief(outcomes, partial(_limited, index, each))
        for index, each in enumerate(constraints)
    ]
    if objective is not None:
        return CompositeBelief(outcomes, partial(_earned, objective, maximize)), limits
    if len(outcomes) > 1:
        raise checks.InputError(
            f"model has {len(outcomes)} outcomes, but no objective says what to make of them. Pass "
            "for example objective=GenericMCObjective(lambda Z, X=None: Z[..., 0])."
        )
    negated = ScalarizedPosteriorTransform(-torch.ones(1, dtype=torch.float64))
    return belief_of(model, transform if maximize else negated), limits


def _checked(objective: Any, constraints: Any) -> tuple[Any, OutcomeConstraints]:
    constraints = [] if constraints is None else constraints
    if not (isinstance(constraints, Sequence) and all(map(callable, constraints))):
        raise checks.InputError(
            f"constraints must list functions of the outcomes, but got {constraints!r:.80}. Pass "
            "for example [lambda Z: Z[..., 1]], or limits on X as inequality_constraints."
        )
    if isinstance(objective, RiskMeasureMCObjective):
        raise UnsupportedError(f"objective cannot be the {type(objective).__name__}. {PERTURBED}")
    if objective is not None and not isinstance(objective, MCAcquisitionObjective):
        raise checks.InputError(
            f"objective must be an MCAcquisitionObjective, but got {objective!r:.80}. Wrap a "
            "function in GenericMCObjective, or pass a transform as posterior_transform."
        )
    if isinstance(objective, ConstrainedMCObjective):
        return objective.objective, [*constraints, *objective.constraints]
    if objective is not None and any(b.dtype == torch.float32 for b in objective.buffers()):
        objective = copy.deepcopy(objective).double()
    return objective, constraints


def _outcomes(model: Model, transform: PosteriorTransform | None) -> list[Belief]:
    if transform is not None or not isinstance(model, Model) or model.num_outputs == 1:
        return [belief_of(model, transform)]
    if isinstance(model, ModelList):
        return [belief for member in model.models for belief in _outcomes(member, None)]
    # BoTorch can split only the models whose parts it chose itself.
    if type(model) is SingleTaskGP and hasattr(model, "_subset_batch_dict"):
        return [belief_of(model.subset_output([i]), None) for i in range(model.num_outputs)]
    picks = torch.eye(model.num_outputs, dtype=torch.float64, device=device_of(model))
    return [belief_of(model, ScalarizedPosteriorTransform(pick)) for pick in picks]


def _earned(objective: Any, maximize: bool, draws: Tensor, X: Tensor) -> Tensor:
    values = _applied("objective", lambda Z: objective(Z, X=X.unsqueeze(-2)), draws)
    return values if maximize else -values


def _limited(index: int, constraint: Callable[..., Tensor], draws: Tensor, X: Tensor) -> Tensor:
    """It is negated, so that undefined counts as broken."""
    return -_applied(f"constraints[{index}]", constraint, draws)


def _applied(name: str, function: Callable[[Tensor], Tensor], draws: Tensor) -> Tensor:
    """Call a function as BoTorch does, on `s x k x 1 x m` draws: each point is its own batch."""
    draws = draws.unsqueeze(-2)
    try:
        values = function(draws)
    except (IndexError, RuntimeError) as error:
        raise checks.InputError(
            f"{name} cannot take float64 draws of {draws.shape[-1]} outcomes ({error}). Check it "
            "against the model's outcomes, after any posterior_transform, and make its own tensors "
            "float64."
        ) from error
    if isinstance(values, Tensor) and values.dtype == torch.bool:
        raise checks.InputError(
            f"{name} must return numbers, but gave True or False. A constraint holds at 0 or less, "
            "so write Z[..., 1] <= 3 as Z[..., 1] - 3."
        )
    remedy = "Give one value for each draw and point, as Z[..., 0] does."
    checks.shaped(f"What {name} returns", values, tuple(draws.shape[:-1]), remedy=remedy)
    return values.squeeze(-1)
