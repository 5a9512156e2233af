"""A prior mean that the user gives as a function of the points."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.functionals.base import Functional
from kids_bo.models.functionals.nodes import on_nodes

MeanFunction = Callable[[Tensor], Tensor]


class PriorMean:
    """Applies functionals to a function of their points' first `d` columns, in physical units."""

    def __init__(self, function: MeanFunction, d: int, outputs: int) -> None:
        if not callable(function):
            raise checks.InputError(
                f"mean must be a function from n x d points to n values, but got {function!r:.80}. "
                "Pass for example lambda X: -X.square().sum(dim=-1). A constant is learned anyway."
            )
        if isinstance(function, torch.nn.Module):
            function = copy.deepcopy(function).double().eval().requires_grad_(False)
        self._function, self._d, self._outputs = function, d, outputs

    def __call__(self, functional: Functional) -> Tensor:
        """Return the `... x m` values of a functional on the mean."""
        functional = on_nodes(functional)
        atoms = functional.atoms
        points = atoms.points[..., : self._d]
        terms = atoms.weights * self._values(points, atoms.outputs)
        if atoms.slopes is not None:
            gradients = self._gradients(points, atoms.outputs)
            terms = terms + (atoms.slopes * gradients).sum(dim=-1, keepdim=True)
        return functional.total(terms).squeeze(-1)

    def _values(self, points: Tensor, outputs: Tensor | None) -> Tensor:
        """Return the `... x a x 1` values at `... x a x d` points, each of its own output."""
        rows = points.flatten(end_dim=-2)
        shapes = [(len(rows), self._outputs), *[(len(rows),)] * (self._outputs == 1)]
        values = checks.tensor("mean(X)", self._function(rows), *shapes)
        values = values.reshape(*points.shape[:-1], self._outputs)
        return values[..., :1] if outputs is None else values.take_along_dim(outputs, dim=-1)

    def _gradients(self, points: Tensor, outputs: Tensor | None) -> Tensor:
        is_tracked = points.requires_grad and torch.is_grad_enabled()
        with torch.inference_mode(False), torch.enable_grad():
            points = points.clone() if is_tracked else points.detach().clone().requires_grad_()
            values = self._values(points, None if outputs is None else outputs.clone())
            if not values.requires_grad:
                raise checks.InputError(
                    "Derivatives need a mean that torch can differentiate, but its result does "
                    "not depend on X through torch. Write it in torch, or leave it out."
                )
            return torch.autograd.grad(values.sum(), points, create_graph=is_tracked)[0]
