"""Finds the fastest way to a model's posterior."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from botorch.acquisition.objective import PosteriorTransform, ScalarizedPosteriorTransform
from botorch.exceptions import InputDataWarning, UnsupportedError
from botorch.models import ModelList, SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms import Normalize, Standardize
from botorch.utils.transforms import is_ensemble
from gpytorch.likelihoods import FixedNoiseGaussianLikelihood, GaussianLikelihood
from gpytorch.means import ConstantMean, ZeroMean
from gpytorch.models import ExactGP
from torch import Tensor

from kids_bo import checks
from kids_bo.models import FunctionalGP, Value
from kids_bo.models.beliefs.exact import ExactBelief, NoiseLevels, Rows
from kids_bo.models.beliefs.moments import Belief
from kids_bo.models.beliefs.posterior import PosteriorBelief
from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.sources import merge_repeats
from kids_bo.models.functionals.base import AtPoints
from kids_bo.models.kernels.covariance import Covariance, frozen


def belief_of(model: Model, transform: PosteriorTransform | None) -> Belief:
    """Return the belief about a model's outcome after `transform`, or refuse the model."""
    name = type(model).__name__
    if not isinstance(model, Model):
        raise UnsupportedError(
            f"model must be a BoTorch model, but got a {name}. Use for example SingleTaskGP(X, Y)."
        )
    if transform is not None and not isinstance(transform, PosteriorTransform):
        raise UnsupportedError(
            f"posterior_transform must be a PosteriorTransform, but got {transform!r}. "
            "To minimize, pass maximize=False."
        )
    if isinstance(model, ExactGP) and not is_ensemble(model) and len(model.batch_shape):
        raise UnsupportedError(
            f"model must be a single GP, but this {name} is a batch of shape "
            f"{tuple(model.batch_shape)}. Build one acquisition for each member."
        )
    _warn_if_unscaled(model)
    weight, offset = 1.0, 0.0
    if transform is not None:
        if type(transform) is not ScalarizedPosteriorTransform or model.num_outputs > 1:
            return PosteriorBelief(model, transform)
        weight = float(checks.tensor("posterior_transform.weights", transform.weights, (1,)))
        offset = float(transform.offset)
    if isinstance(model, FunctionalGP):
        return model.belief().transformed(weight, offset)
    if _is_plain(model):
        return _exact_belief(model).transformed(weight, offset)
    return PosteriorBelief(model, transform)


@contextmanager
def in_float64() -> Iterator[None]:
    """Explain the failure of a model that its `double()` does not wholly convert."""
    try:
        yield
    except RuntimeError as error:
        if "float" not in str(error).lower():
            raise
        raise checks.InputError(
            f"model is evaluated in float64, but a part of it is not ({error}). Keep its constant "
            "tensors by register_buffer, or build it in float64."
        ) from error


def observed_points(model: Model, d: int) -> Tensor:
    """Return the `n x d` points at which a model has data, as far as it tells."""
    if isinstance(model, FunctionalGP) and model.bounds.shape[-1] == d:
        return model.data.units.physical(model.data.functional.atoms.points)[:, :d].unique(dim=0)
    if isinstance(model, FunctionalGP):
        return torch.empty(0, d)
    if isinstance(model, ModelList):
        return observed_points(model.models[0], d)
    points = raw_inputs(model)
    return points if points is not None and points.shape[-1] == d else torch.empty(0, d)


def raw_inputs(model: Model) -> Tensor | None:
    """Return a model's inputs as they were given. In evaluation mode it transforms them."""
    if getattr(model, "_has_transformed_inputs", False):
        return model._original_train_inputs.detach().flatten(end_dim=-2)
    return _train_inputs(model)


def device_of(model: Model) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device


def objective_of(model: Model) -> AtPoints:
    """Return the map from points to the functional that a model's `posterior` predicts."""
    return model.objective if isinstance(model, FunctionalGP) else Value


def _train_inputs(model: Model) -> Tensor | None:
    """Return the rows that a model keeps as its inputs. Not every model keeps any."""
    points = (getattr(model, "train_inputs", None) or [None])[0]
    return points.detach().flatten(end_dim=-2) if isinstance(points, Tensor) else None


def _warn_if_unscaled(model: Model) -> None:
    targets = getattr(model, "train_targets", None)
    standardized = type(getattr(model, "outcome_transform", None)) is Standardize
    if standardized and isinstance(targets, Tensor) and 0 < targets.max() - targets.min() < 1e-7:
        warnings.warn(
            "The model's readings vary too little for Standardize to scale them, so it takes them "
            "for noise. Multiply them to a spread near 1, or use kids_bo.models.FunctionalGP.",
            InputDataWarning,
            stacklevel=2,
        )
    inputs, points = getattr(model, "input_transform", None), _train_inputs(model)
    if points is not None and inputs and type(inputs) is Normalize and inputs.learn_bounds:
        widths = points.amax(dim=0) - points.amin(dim=0)
        if ((widths > 0) & (widths < inputs.min_range)).any():
            warnings.warn(
                "An input varies too little for Normalize to scale it, so the model cannot see it. "
                "Pass bounds= to Normalize.",
                InputDataWarning,
                stacklevel=2,
            )


def _is_plain(model: Model) -> bool:
    """Tell whether `_exact_belief` knows every part of a model. A subclass may differ."""
    inputs = getattr(model, "input_transform", None)
    outcomes = getattr(model, "outcome_transform", None)
    return (
        type(model) is SingleTaskGP
        and model.num_outputs == 1
        and type(model.mean_module) in (ConstantMean, ZeroMean)
        and type(model.likelihood) in (GaussianLikelihood, FixedNoiseGaussianLikelihood)
        and getattr(model.likelihood, "second_noise_covar", None) is None
        and (outcomes is None or type(outcomes) is Standardize)
        and (inputs is None or _is_plain_normalize(inputs))
    )


def _is_plain_normalize(transform: Normalize) -> bool:
    return (
        type(transform) is Normalize
        and not hasattr(transform, "indices")
        and transform.transform_on_eval
        and transform.transform_on_train
        and not transform.reverse
    )


@torch.no_grad()
def _exact_belief(model: SingleTaskGP) -> ExactBelief:
    # In evaluation mode a BoTorch model holds its inputs transformed.
    X, Y = model.eval().train_inputs[0].double(), model.train_targets.double().unsqueeze(-1)
    units = Units.of_inputs(X.new_zeros(X.shape[-1]), X.new_ones(X.shape[-1]))
    if inputs := getattr(model, "input_transform", None):
        units = Units.of_inputs(
            inputs.offset.double().flatten(), inputs.coefficient.double().flatten()
        )
    if outcomes := getattr(model, "outcome_transform", None):
        units = units.transformed(float(outcomes.stdvs), float(outcomes.means))
    noise = model.likelihood.noise.double().unsqueeze(-1)
    merged = merge_repeats(Value(X), checks.tensor("model's train_Y", Y), noise.expand_as(Y))
    level = float(units.scale**2 * noise.mean())
    constant = X.new_full((1,), float(getattr(model.mean_module, "constant", 0.0)))
    rows = Rows(merged.functional.joined(), merged.mean.flatten(), merged.variance.flatten())
    prior = Covariance(frozen(model.covar_module), units.lower)
    return ExactBelief(prior, units.plus(constant), rows.less(constant), NoiseLevels({}, level))
