"""`KernelizedIDS` in Ax. Import this before loading a saved client, since it registers it."""

import itertools
import math
from typing import Any

import torch
from botorch.acquisition.input_constructors import acqf_input_constructor
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from torch import Tensor

from kids_bo import checks
from kids_bo.acquisitions import KernelizedIDS
from kids_bo.ids.gains import GAIN_NAMES

with checks.extra("ax"):
    from ax.adapter.registry import Generators
    from ax.api.client import Client
    from ax.core.search_space import SearchSpaceDigest
    from ax.core.trial_status import TrialStatus
    from ax.generation_strategy.center_generation_node import CenterGenerationNode
    from ax.generation_strategy.generation_node import GenerationNode
    from ax.generation_strategy.generation_strategy import GenerationStrategy
    from ax.generation_strategy.generator_spec import GeneratorSpec
    from ax.generation_strategy.transition_criterion import MinTrials
    from ax.generators.torch.botorch_modular.acquisition import Acquisition
    from ax.generators.torch_base import TorchOptConfig
    from ax.storage.botorch_modular_registry import (
        register_acquisition,
        register_acquisition_function,
    )

__all__ = ["ids_strategy"]

# Beyond these, the search for the greedy point takes discrete parameters as continuous.
MOST_CHOICES, MOST_SETTINGS = 20_000, 16


def ids_strategy(
    client: Client,
    *,
    initial_trials: int = 5,
    beta: float | None = None,
    gain: str | None = None,
    seed: int | None = None,
) -> GenerationStrategy:
    """Return a strategy for `client.set_generation_strategy`. It may repeat a trial on purpose.

    Args:
        client: With its experiment and its optimization configured.
        initial_trials: The centre and then Sobol points, before IDS. Attached trials count.
        beta, gain: As for `KernelizedIDS`.
        seed: Fixes the Sobol points. The client's `random_seed` fixes the rest.
    """
    # Ax has no public way to a client's experiment.
    experiment = client._maybe_experiment if isinstance(client, Client) else None
    if (goal := getattr(experiment, "optimization_config", None)) is None:
        raise checks.InputError(
            f"client must be an Ax Client with an objective, but got {client!r:.60} without one. "
            "Call its configure_experiment and configure_optimization first."
        )
    _refuse_unsupported(goal.is_moo_problem, goal.outcome_constraints)
    options: dict[str, Any] = {} if beta is None else {"beta": checks.number("beta", beta)}
    options |= {} if gain is None else {"gain": checks.one_of("gain", gain, GAIN_NAMES)}
    count = checks.integer("initial_trials", initial_trials, 2)
    enough = {"transition_to": "IDS", "use_all_trials_in_exp": True}
    sobol = GenerationNode(
        "Sobol",
        [GeneratorSpec(Generators.SOBOL, {"seed": None if seed is None else checks.seed(seed)})],
        transition_criteria=[
            MinTrials(count, not_in_statuses=[TrialStatus.FAILED, TrialStatus.ABANDONED], **enough),
            MinTrials(
                max(count // 2, 2),
                only_in_statuses=[TrialStatus.COMPLETED],
                count_only_trials_with_data=True,
                **enough,
            ),
        ],
        should_deduplicate=True,
    )
    arguments = {
        "acquisition_class": IDSAcquisition,
        "botorch_acqf_class": KernelizedIDS,
        "botorch_acqf_options": options,
    }
    ids = GenerationNode("IDS", [GeneratorSpec(Generators.BOTORCH_MODULAR, arguments)])
    centre = CenterGenerationNode("Sobol", use_existing_trials_for_initialization=True)
    return GenerationStrategy(name="Center+Sobol+IDS", nodes=[centre, sobol, ids])


class IDSAcquisition(Acquisition):
    """Hands on the limits that Ax gives only to its optimizer, so that `greedy` is feasible."""

    def __init__(
        self,
        *,
        search_space_digest: SearchSpaceDigest,
        torch_opt_config: TorchOptConfig,
        botorch_acqf_options: dict[str, Any],
        **others: Any,
    ) -> None:
        _refuse_unsupported(torch_opt_config.is_moo, torch_opt_config.outcome_constraints)
        limits = _discrete(search_space_digest, torch_opt_config.fixed_features or {})
        if torch_opt_config.equality_constraints is not None:
            raise checks.InputError(
                "IDS in Ax cannot keep equality constraints. Use a derived parameter instead."
            )
        rows = [
            (row.nonzero()[:, 0], -row[row != 0], -float(bound))
            for row, bound in zip(*torch_opt_config.linear_constraints or (), strict=True)
        ]
        super().__init__(
            search_space_digest=search_space_digest,
            torch_opt_config=torch_opt_config,
            botorch_acqf_options=botorch_acqf_options | limits | {"inequality_constraints": rows},
            **others,
        )


def _discrete(space: SearchSpaceDigest, fixed: dict[int, float]) -> dict[str, Any]:
    values = dict(space.discrete_choices) | {column: [value] for column, value in fixed.items()}
    columns, count = sorted(values), math.prod(map(len, values.values()))
    settings = itertools.product(*(values[column] for column in columns))
    if len(columns) == len(space.bounds) and count <= MOST_CHOICES:
        return {"choices": torch.tensor(list(settings), dtype=torch.float64)}
    if count <= MOST_SETTINGS:
        return {"fixed_features_list": [dict(zip(columns, row, strict=True)) for row in settings]}
    return {"fixed_features_list": [fixed]}


def _refuse_unsupported(several_objectives: bool, outcome_constraints: Any) -> None:
    if several_objectives:
        raise checks.InputError(
            "IDS needs one objective, but got several objectives. Combine them, as in 'a - 2 * b'."
        )
    if outcome_constraints:
        names = f" {outcome_constraints}" if isinstance(outcome_constraints, list) else ""
        raise checks.InputError(
            f"IDS in Ax cannot keep the outcome constraints{names}. Remove them, or use "
            "kids_bo.Tuner or the Xopt generator, which can."
        )


@acqf_input_constructor(KernelizedIDS)
def _inputs(
    model: Model,
    bounds: list[tuple[float, float]],
    posterior_transform: PosteriorTransform | None = None,
    X_pending: Tensor | None = None,
    constraints: Any = None,
    objective: Any = None,
    beta: float | None = None,
    gain: str | None = None,
    noise: Any = None,
    seed: int | None = None,
    choices: Tensor | None = None,
    inequality_constraints: Any = None,
    fixed_features_list: Any = None,
) -> dict[str, Any]:
    """BoTorch drops what is not named here."""
    _refuse_unsupported(objective is not None, constraints and True)
    inputs = {
        "model": model,
        "bounds": torch.tensor(bounds, dtype=torch.float64, device=_device_of(model)).T,
        "posterior_transform": posterior_transform,
        "X_pending": X_pending,
        "beta": beta,
        "gain": gain,
        "noise": noise,
        "seed": seed,
        "choices": None if choices is None else choices.to(_device_of(model)),
        "inequality_constraints": inequality_constraints,
        "fixed_features_list": fixed_features_list,
    }
    return {name: value for name, value in inputs.items() if value is not None}


def _device_of(model: Model) -> torch.device:
    return next(model.parameters()).device


register_acquisition_function(KernelizedIDS)
register_acquisition(IDSAcquisition)
