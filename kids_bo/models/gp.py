"""The exact Gaussian process over linear functionals."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.gpytorch import GPyTorchModel
from botorch.posteriors import GPyTorchPosterior, Posterior
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import Kernel
from gpytorch.means import ConstantMean
from gpytorch.models import ExactGP
from linear_operator import to_linear_operator
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.exact import ExactBelief
from kids_bo.models.data.readings import Readings, checked_readings
from kids_bo.models.data.training import TrainingSet
from kids_bo.models.fitting.likelihood import RepeatsTerm, group_likelihood
from kids_bo.models.fitting.priors import OutputsTerm, default_kernel
from kids_bo.models.functionals.base import AtPoints, Functional, functional_at, stack
from kids_bo.models.functionals.elementary import Value
from kids_bo.models.kernels.covariance import Covariance


class FunctionalGP(ExactGP, GPyTorchModel):
    """A GP that learns from any mix of linear functionals. Fit it with `fit_gpytorch_mll`.

    Data and predictions are in physical units. Hyperparameters are in standard ones: the unit box,
    and readings of spread 1. Each training input is the row number of a distinct functional.

    Args:
        readings: Tuples `(functional, Y)` or `(functional, Y, Yvar)`, such as `(Value(X), Y)`.
            For `n` functionals of `m` components, `Y` is `n x m`. `Yvar` is the same, `(m,)` or
            a number. A tuple without it learns a noise level for each kind of component in it.
        bounds: `2 x d` box that is mapped to the unit box. Readings may lie outside it.
        kernel: `"rbf"` or `"matern"` (5/2), with ARD; or a GPyTorch kernel on the unit box. With
            a `MultitaskKernel` or `LCMKernel`, each functional names its `output`.
        objective: Maps `... x d` points to the functional that is to be maximized there.
    """

    _num_outputs = 1

    def __init__(
        self,
        readings: Sequence[tuple[Any, ...]],
        *,
        bounds: Tensor,
        kernel: str | Kernel = "rbf",
        objective: AtPoints = Value,
    ) -> None:
        sources = _checked(readings)
        self.bounds = checks.bounds(bounds, sources[0].functional.atoms.points.shape[-1])
        self.bounds = self.bounds.to(sources[0].Y)
        if not isinstance(kernel, Kernel):
            kernel = default_kernel(kernel, self.bounds.shape[-1])
        prior = Covariance(kernel.to(self.bounds), self.bounds[0])
        data = TrainingSet(sources, self.bounds, prior.outputs)
        # A kernel that cannot serve these readings should fail here, and not inside a fit.
        for functional, _, _ in sources:
            prior.within(functional.with_atoms(functional.atoms.select(slice(1))))
        rows = torch.arange(len(data.targets)).to(data.targets).unsqueeze(-1)
        super().__init__(rows, data.targets, group_likelihood(data))
        self.data, self.objective = data, objective
        self.mean_module = ConstantMean(batch_shape=data.units.scale.squeeze().shape).to(rows)
        self.covar_module = kernel
        terms = {"repeats": RepeatsTerm(self.likelihood.noise_covar)}
        if prior.outputs > 1:
            terms["outputs"] = OutputsTerm(kernel, self.bounds[0])
        for name, term in terms.items():
            self.register_added_loss_term(name)
            self.update_added_loss_term(name, term)
        self._snapshot: tuple[Tensor, ExactBelief] | None = None

    def __call__(self, rows: Tensor, **kwargs: Any) -> MultivariateNormal:
        if rows.shape[-1] != 1 or not torch.isin(rows, self.train_inputs[0]).all():
            raise checks.InputError(
                f"Calling a {type(self).__name__} takes rows of its train_inputs, which number its "
                "functionals. To predict at points, use model.posterior(X)."
            )
        return super().__call__(rows, **kwargs)

    def forward(self, rows: Tensor) -> MultivariateNormal:
        """Return the prior of the training functionals with these `n x 1` row numbers."""
        index, functional = rows.squeeze(-1).long(), self.data.functional
        constant = self.mean_module.constant.flatten()
        mean = functional.on_constants(len(constant)) @ constant
        covariance = Covariance(self.covar_module, self.bounds[0])(functional, functional)
        covariance = covariance[index.unsqueeze(-1), index.unsqueeze(-2)]
        return MultivariateNormal(mean[index], to_linear_operator(covariance))

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        """Return the joint posterior of the objective at `... x q x d` points.

        `observation_noise=True` adds the noise variance of readings of the objective, or if there
        are none, of the first kind of reading. A `... x q x 1` tensor adds those variances.
        """
        X = checks.tensor("X", X, ("...", "q", "d"))
        if output_indices not in (None, [0]):
            raise UnsupportedError(
                f"posterior is of the objective alone, but output_indices is {output_indices}. "
                "For another output, use model.predict(Value(X, output=1))."
            )
        objective = functional_at("objective", self.objective, X, scalar=True)
        mean, covariance = self.predict(objective.joined())
        if isinstance(observation_noise, Tensor):
            covariance = covariance + observation_noise.squeeze(-1).expand_as(mean).diag_embed()
        elif observation_noise:
            levels = self.likelihood.noise_covar.levels()
            (level,) = levels.of(objective) or [levels.by_kind[self.data.groups[0].kind]]
            covariance = covariance + torch.full_like(mean, level).diag_embed()
        posterior = GPyTorchPosterior(MultivariateNormal(mean, to_linear_operator(covariance)))
        return posterior if posterior_transform is None else posterior_transform(posterior, X=X)

    def predict(self, functional: Functional) -> tuple[Tensor, Tensor]:
        """Return the `... x m` mean and `... x m x m` covariance of any functional."""
        mean, covariance, _ = self.belief().against(None)(stack(functional))
        return mean, covariance

    @torch.no_grad()
    def belief(self) -> ExactBelief:
        """Return the posterior over all functionals. It is cached until a hyperparameter moves."""
        settings = torch.cat([parameter.flatten() for parameter in self.parameters()])
        if self._snapshot is None or not torch.equal(settings, self._snapshot[0]):
            data, noise = self.data, self.likelihood.noise_covar
            belief = ExactBelief(
                self.covar_module,
                self.mean_module.constant.flatten().clone(),
                data.units,
                data.functional,
                data.targets,
                noise.of_rows(),
                noise.levels(),
            )
            self._snapshot = settings, belief
        return self._snapshot[1]

    def condition_on_observations(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refused: build a new model from all readings."""
        raise UnsupportedError(
            f"A {type(self).__name__} holds fixed readings. Build a new one from all readings, and "
            "pass it this one's state_dict() to keep the hyperparameters."
        )

    get_fantasy_model = set_train_data = condition_on_observations

    def load_state_dict(self, state_dict: Any, strict: bool = True, assign: bool = False) -> Any:
        """Take over another model's hyperparameters. It may have had other kinds of reading."""
        key = "likelihood.noise_covar.raw_noise"
        if key in state_dict:
            own = self.state_dict()[key]
            shared = state_dict[key][: len(own)]
            state_dict = {**state_dict, key: torch.cat([shared, own[len(shared) :]])}
        # BoTorch's version moves the targets through an outcome transform, and we have none.
        return ExactGP.load_state_dict(self, state_dict, strict=strict, assign=assign)

    def _apply(self, fn: Callable[[Tensor], Tensor]) -> "FunctionalGP":
        """Stay in float64: BoTorch's analytic acquisitions cast their model to the dtype of `X`."""
        if (device := fn(self.bounds).device) != self.bounds.device:
            raise UnsupportedError(
                f"A {type(self).__name__} stays on its readings' device, {self.bounds.device}. "
                f"To use {device}, move the readings there and build it again."
            )
        return self


def _checked(readings: Sequence[tuple[Any, ...]]) -> list[Readings]:
    tuples = isinstance(readings, list | tuple) and all(
        isinstance(source, list | tuple) and len(source) in (2, 3) for source in readings
    )
    if not tuples or not readings:
        raise checks.InputError(
            "readings must be a list of one or more tuples (functional, Y) or (functional, Y, "
            f"Yvar), but got this {type(readings).__name__}. Pass for example [(Value(X), Y)]."
        )
    several = len(readings) > 1
    sources = [
        checked_readings(*source, name=f"readings[{index}].Y" if several else "Y")
        for index, source in enumerate(readings)
    ]
    widths = [source.functional.atoms.points.shape[-1] for source in sources]
    if len(set(widths)) > 1:
        raise checks.InputError(
            f"All readings must have points of one width d, but the widths are {widths}. "
            "Give each functional every column."
        )
    return sources
