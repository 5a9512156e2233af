"""Lets any BoTorch acquisition play any continuous problem."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, isclass, signature
from typing import Any, NamedTuple

from botorch.acquisition import AcquisitionFunction
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from torch import Tensor

from kids_bo import checks
from kids_bo.acquisitions import FunctionalIDS, optimize_ids
from kids_bo.experiments.catalogue import suggestions
from kids_bo.experiments.catalogue.entry import Entry, Player
from kids_bo.experiments.catalogue.players import on_box
from kids_bo.experiments.catalogue.suggestions import Fit

# What we can give to an acquisition, beside the model.
INPUTS = "bounds", "X", "Y", "X_baseline", "best_f"


class Acquiring(NamedTuple):
    """What `from_acquisition` returns."""

    build: Callable[..., AcquisitionFunction]
    inputs: dict[str, str]  # For each of its arguments after the model, one of `INPUTS`.
    model: str | Fit

    def player(self, entry: Entry) -> Player:
        return on_box(self._suggest, self._fit(entry), entry.design)

    def _fit(self, entry: Entry) -> Fit | None:
        """Return the function that fits the model, or `None` for the usual one of `on_box`."""
        if callable(self.model):
            return self.model
        if self.model == "ours":
            return entry.fit
        if entry.fit is not None:
            raise checks.InputError(
                "model='stock' needs readings of the objective itself, but this problem has "
                "others. Leave it out, or pass a function that fits a model to them."
            )
        return suggestions.stock_model

    def _suggest(self, model: Model, X: Tensor, Y: Tensor, bounds: Tensor) -> Tensor:
        try:
            return self._maximum(model, X, Y, bounds)
        except (AttributeError, NotImplementedError, RuntimeError, UnsupportedError) as error:
            raise checks.InputError(
                f"The acquisition failed on a {type(model).__name__} ({error}). If it needs "
                "another model, pass model='stock' or a function that fits one to from_acquisition."
            ) from error

    def _maximum(self, model: Model, X: Tensor, Y: Tensor, bounds: Tensor) -> Tensor:
        known = {"bounds": bounds, "X": X, "Y": Y, "X_baseline": X}
        if "best_f" in self.inputs.values():
            known["best_f"] = suggestions.incumbent(model, X)
        acqf = self.build(model, **{name: known[each] for name, each in self.inputs.items()})
        if not isinstance(acqf, AcquisitionFunction):
            raise checks.InputError(
                f"from_acquisition's function must return an AcquisitionFunction, but gave "
                f"{acqf!r:.80}. Return the acquisition itself, and leave its search to compare."
            )
        if isinstance(acqf, FunctionalIDS):
            return optimize_ids(acqf)[0]
        return suggestions.stock_maximum(acqf, bounds)


def from_acquisition(
    build: Callable[..., AcquisitionFunction], *, model: str | Fit = "ours"
) -> Acquiring:
    """Return a policy for `compare`, which fits a model and maximizes an acquisition each round.

    Args:
        build: A function of `(model, bounds)`, or an acquisition's class. It also gets any of `X`,
            `Y`, `X_baseline` and `best_f` that it names. Larger readings are better.
        model: `"ours"` is the GP that suits the problem, such as a `DriftGP` under drift.
            `"stock"` is a `SingleTaskGP`. Or a function from `(X, Y, bounds)` to a fitted model.
    """
    if not callable(build) or isinstance(build, AcquisitionFunction):
        raise checks.InputError(
            f"build must be a function or a class that makes an acquisition, but got {build!r:.80}."
            " Pass for example lambda model, bounds: UpperConfidenceBound(model, 2.0)."
        )
    if not callable(model):
        checks.one_of("model", model, ("ours", "stock"))
    return Acquiring(build, _inputs_of(build), model)


def _inputs_of(build: Callable[..., Any]) -> dict[str, str]:
    """Return which of `INPUTS` each argument after the model gets.

    An argument gets the input of its name. A function's second one may have any name, and then
    gets the bounds.
    """
    is_class = isclass(build.func if isinstance(build, partial) else build)
    already_set = getattr(build, "keywords", {})
    after_model = list(signature(build).parameters.items())[1:]
    inputs = {}
    for place, (name, parameter) in enumerate(after_model):
        is_variadic = parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        if name in INPUTS and name not in already_set:
            inputs[name] = name
        elif parameter.default is not Parameter.empty or is_variadic:
            continue
        elif place == 0 and not is_class:
            inputs[name] = "bounds"
        else:
            raise checks.InputError(
                f"from_acquisition can give only the model and {checks.listed(INPUTS)}, but build "
                f"needs {name!r}. Set that with functools.partial, or in a lambda."
            )
    return inputs
