"""What a model says about its inputs: categories, whole numbers, fidelities and perturbations."""

import logging
import math
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from botorch.acquisition.objective import PosteriorTransform, ScalarizedPosteriorTransform
from botorch.exceptions import InputDataWarning, UnsupportedError
from botorch.models import MultiTaskGP, SingleTaskMultiFidelityGP
from botorch.models.approximate_gp import ApproximateGPyTorchModel
from botorch.models.kernels import CategoricalKernel
from botorch.models.model import Model
from botorch.models.transforms import input as transforms
from gpytorch.models import ExactGP
from torch import Tensor
from torch.nn import Module

from kids_bo import checks
from kids_bo.acquisitions.adapters import raw_inputs

PERTURBED = (
    "IDS takes the mean over a model's perturbed inputs, and no other measure of risk. Pass "
    "posterior_transform=ExpectationPosteriorTransform(n_w), and no objective."
)


def discrete_columns(model: Model, bounds: Tensor, given: Collection[int]) -> dict[int, Any]:
    """Return the values of the columns that a model takes to be discrete, but for those given."""
    result: dict[int, set[float]] = {}
    for member in _parts(model, ExactGP | ApproximateGPyTorchModel):
        _refuse_free_task(member, bounds, given)
        for column, found in [*_categories(member), *_transformed(member, bounds, given)]:
            if column not in given:
                result.setdefault(column, set()).update(found)
    for column, values in result.items():
        _warn_of_unread(column, values, bounds)
    return {column: sorted(values) for column, values in result.items()}


def fidelity_targets(model: Model, bounds: Tensor) -> dict[int, float]:
    """Return the upper bound of each column that a model takes to be a fidelity."""
    result: list[int] = []
    for member in _parts(model, SingleTaskMultiFidelityGP):
        settings = member._init_args
        columns = [settings["iteration_fidelity"], *(settings["data_fidelities"] or ())]
        result += [column for column in columns if column is not None]
    d = bounds.shape[-1]
    return {column % d: float(bounds[1, column]) for column in result if column < d}


def refuse_perturbations(model: Model, transform: PosteriorTransform | None) -> None:
    """Such a model predicts many values for each point, which only a transform can join."""
    is_joined = transform is not None and not isinstance(transform, ScalarizedPosteriorTransform)
    for part in () if is_joined else _parts(model, transforms.InputTransform):
        copies = getattr(part, "perturbation_set", getattr(part, "feature_set", None))
        if copies is not None and len(copies) > 1 and part.transform_on_eval:
            raise UnsupportedError(f"model has an {type(part).__name__}. {PERTURBED}")


def _parts(model: Any, kind: Any) -> list[Any]:
    modules = model.modules() if isinstance(model, Module) else ()
    return [part for part in modules if isinstance(part, kind)]


def _categories(model: Model) -> Iterator[tuple[int, list[float]]]:
    """Give the values that have readings."""
    kernels = _parts(model, CategoricalKernel)
    if kernels and (X := raw_inputs(model)) is not None:
        for kernel in kernels:
            columns = kernel.active_dims
            for column in range(X.shape[-1]) if columns is None else columns.tolist():
                yield column % X.shape[-1], X[:, column].unique().tolist()


def _refuse_free_task(model: Model, bounds: Tensor, given: Collection[int]) -> None:
    if isinstance(model, MultiTaskGP) and bounds.shape[-1] > model.num_non_task_features:
        column = model._task_feature % bounds.shape[-1]
        if column not in given and bounds[0, column] < bounds[1, column]:
            raise checks.InputError(
                f"model's column {column} names a task, but the bounds leave it free. Pass the "
                f"task that counts as fixed_features={{{column}: task}}."
            )


def _transformed(
    model: Model, bounds: Tensor, given: Collection[int]
) -> Iterator[tuple[int, range]]:
    """A transform's integers can be read if it comes first, and so has the units of the bounds."""
    steps = _parts(model, transforms.InputTransform)
    steps = [each for each in steps if not isinstance(each, transforms.ChainedInputTransform)]
    for step in steps:
        if one_hot := _one_hot_columns(step) - set(given):
            raise checks.InputError(
                f"model takes the columns {sorted(one_hot)} as one-hot categories, which IDS "
                "cannot read. Pass each category's 0s and 1s as a member of fixed_features_list."
            )
        integers = {column % bounds.shape[-1] for column in _integer_columns(step)} - set(given)
        if integers and step is not steps[0]:
            raise checks.InputError(
                f"model rounds the columns {sorted(integers)} after another transform, so IDS "
                "cannot read their values. Pass them, in the units of the bounds, as discrete="
                f"{{{min(integers)}: [...]}}."
            )
        for column in integers:
            lower, upper = bounds[:, column].tolist()
            checks.integer(f"The range of column {column}", int(upper - lower), 0, 10**6)
            yield column, range(math.ceil(lower), math.floor(upper) + 1)


def _integer_columns(step: transforms.InputTransform) -> list[int]:
    if isinstance(step, transforms.NumericToCategoricalEncoding):
        return list(step.categorical_features)
    return step.integer_indices.tolist() if isinstance(step, transforms.Round) else []


def _one_hot_columns(step: transforms.InputTransform) -> set[int]:
    if not isinstance(step, transforms.Round | transforms.OneHotToNumeric):
        return set()
    groups = step.categorical_features.items()
    return {first + each for first, count in groups for each in range(count)}


def tell_of_unlisted(X: Tensor, lists: Mapping[int, Tensor]) -> bool:
    """Log, and return, whether any of `... x d` points lies between a column's values.

    BoTorch's optimizers swallow warnings, and some rightly pass through such points on their way.
    """
    for column, values in lists.items():
        is_between = X[..., column] != X[..., column].round()
        if is_between.any() and values.equal(values.round()):
            logging.getLogger(__name__).warning(
                "Column %d of the model takes whole numbers, but points between them were scored. "
                "optimize_acqf may return such a point: use optimize_ids or optimize_acqf_mixed.",
                column,
            )
            return True
    return False


def _warn_of_unread(column: int, values: set[float], bounds: Tensor) -> None:
    if column >= bounds.shape[-1] or any(value != int(value) for value in values):
        return
    lower, upper = bounds[:, column].tolist()
    if sum(lower <= value <= upper for value in values) <= math.floor(upper) - math.ceil(lower):
        warnings.warn(
            f"Column {column} is searched over the categories that have readings, "
            f"{checks.listed(sorted(values))}. If there are more, pass all as discrete=.",
            InputDataWarning,
            stacklevel=6,
        )
