"""`KernelizedIDS` in Ax. Import this before loading a saved client, since it registers it."""

from typing import Any

from kids_bo import checks
from kids_bo.acquisitions import KernelizedIDS
from kids_bo.acquisitions.final import GOALS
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

# A model cannot be fitted to fewer.
FEWEST_TRIALS = 2


def ids_strategy(
    client: Client,
    *,
    initial_trials: int = 5,
    beta: float | None = None,
    gain: str | None = None,
    seed: int | None = None,
    goal: str = "cumulative",
) -> GenerationStrategy:
    """Return a strategy for `client.set_generation_strategy`. It may repeat a trial on purpose.

    Args:
        client: With its experiment and its optimization configured.
        initial_trials: The centre and then Sobol points, before IDS. Attached trials count.
        beta, gain, goal: As for `KernelizedIDS`.
        seed: Fixes the Sobol points. The client's `random_seed` fixes the rest.
    """
    # Ax has no public way to a client's experiment.
    experiment = client._maybe_experiment if isinstance(client, Client) else None
    if (config := getattr(experiment, "optimization_config", None)) is None:
        raise checks.InputError(
            f"client must be an Ax Client with an objective, but got {client!r:.60} without one. "
            "Call its configure_experiment and configure_optimization first."
        )
    _refuse_several_objectives(config.is_moo_problem)
    options: dict[str, Any] = {}
    if beta is not None:
        options["beta"] = checks.number("beta", beta)
    if gain is not None:
        options["gain"] = checks.one_of("gain", gain, GAIN_NAMES)
    options["goal"] = checks.one_of("goal", goal, GOALS)
    count = checks.integer("initial_trials", initial_trials, FEWEST_TRIALS)
    nodes = [
        CenterGenerationNode("Sobol", use_existing_trials_for_initialization=True),
        _sobol_node(count, None if seed is None else checks.seed(seed)),
        _ids_node(experiment, options),
    ]
    return GenerationStrategy(name="Center+Sobol+IDS", nodes=nodes)


def _sobol_node(count: int, seed: int | None) -> GenerationNode:
    """Return a node that hands over to IDS once `count` trials have begun, and half have data."""
    shared = {"transition_to": "IDS", "use_all_trials_in_exp": True}
    begun = MinTrials(count, not_in_statuses=[TrialStatus.FAILED, TrialStatus.ABANDONED], **shared)
    completed = MinTrials(
        max(count // 2, FEWEST_TRIALS),
        only_in_statuses=[TrialStatus.COMPLETED],
        count_only_trials_with_data=True,
        **shared,
    )
    return GenerationNode(
        "Sobol",
        [GeneratorSpec(Generators.SOBOL, {"seed": seed})],
        transition_criteria=[begun, completed],
        should_deduplicate=True,
    )


def _ids_node(experiment: Any, options: dict[str, Any]) -> GenerationNode:
    parameters = experiment.search_space.parameters.values()
    has_categories = any(not getattr(each, "is_ordered", True) for each in parameters)
    # The mixed generator keeps a choice in one column, where the other makes it one-hot.
    generator = Generators.BO_MIXED if has_categories else Generators.BOTORCH_MODULAR
    arguments = {
        "acquisition_class": IDSAcquisition,
        "botorch_acqf_class": KernelizedIDS,
        "botorch_acqf_options": options,
    }
    return GenerationNode("IDS", [GeneratorSpec(generator, arguments)])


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
        config = torch_opt_config
        _refuse_several_objectives(config.is_moo)
        limits = {
            "discrete": dict(search_space_digest.discrete_choices),
            "fixed_features": config.fixed_features,
            "inequality_constraints": _lower_bounds(config.linear_constraints),
            "equality_constraints": _lower_bounds(config.equality_constraints),
        }
        super().__init__(
            search_space_digest=search_space_digest,
            torch_opt_config=config,
            botorch_acqf_options=botorch_acqf_options | limits,
            **others,
        )

    def _construct_botorch_acquisition(
        self, botorch_acqf_class: type, botorch_acqf_options: dict[str, Any], model: Any
    ) -> Any:
        # Ax lists abandoned trials among the pending ones, and does not say which they are.
        options = botorch_acqf_options | {"X_failed": self.X_pending}
        return super()._construct_botorch_acquisition(botorch_acqf_class, options, model)


def _lower_bounds(constraints: Any) -> list[tuple]:
    """Turn Ax's `(A, b)`, which bounds `A x` from above, into BoTorch's lower bounds."""
    if constraints is None:
        return []
    rows, bounds = constraints
    return [
        (row.nonzero()[:, 0], -row[row != 0], -float(bound))
        for row, bound in zip(rows, bounds, strict=True)
    ]


def _refuse_several_objectives(has_several: bool) -> None:
    if has_several:
        raise checks.InputError(
            "IDS needs one objective, but got several objectives. Combine them, as in 'a - 2 * b'."
        )


register_acquisition_function(KernelizedIDS)
register_acquisition(IDSAcquisition)
