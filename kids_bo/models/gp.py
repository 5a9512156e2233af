"""The exact Gaussian process over linear functionals."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.gpytorch import GPyTorchModel
from botorch.models.model import FantasizeMixin, Model
from botorch.posteriors import Posterior
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import Kernel
from gpytorch.means import ConstantMean
from gpytorch.mlls import AddedLossTerm
from gpytorch.models import ExactGP
from linear_operator import to_linear_operator
from torch import Tensor
from torch.nn.functional import pad

from kids_bo import checks
from kids_bo.models.beliefs.exact import ExactBelief, Rows
from kids_bo.models.beliefs.mean import MeanFunction, PriorMean
from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.scales import fit_outcome_units
from kids_bo.models.data.sources import Readings, checked_readings, checked_sources
from kids_bo.models.data.training import TrainingSet
from kids_bo.models.fantasy import Fantasy, gaussian
from kids_bo.models.fitting.likelihood import RepeatsTerm, group_likelihood
from kids_bo.models.fitting.priors import OutputsTerm, default_kernel
from kids_bo.models.functionals.base import AtPoints, Functional, functional_at, stack
from kids_bo.models.functionals.elementary import Value
from kids_bo.models.kernels.covariance import Covariance, frozen


class FunctionalGP(ExactGP, GPyTorchModel, FantasizeMixin):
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
        mean: A prior mean, such as a simulation: a torch function from `n x d` points to `(n,)`
            values, or `n x outputs`. It is not fitted. The GP learns what it gets wrong.
    """

    _num_outputs = 1
    # How many of the last columns of the readings' points, such as a time, users never see.
    _hidden_columns = 0

    def __init__(
        self,
        readings: Sequence[tuple[Any, ...]],
        *,
        bounds: Tensor,
        kernel: str | Kernel = "rbf",
        objective: AtPoints = Value,
        mean: MeanFunction | None = None,
    ) -> None:
        sources = checked_sources(readings)
        d = sources[0].functional.atoms.points.shape[-1] - self._hidden_columns
        self.bounds = checks.bounds(bounds, d).to(sources[0].Y)
        if not isinstance(kernel, Kernel):
            kernel = default_kernel(kernel, d)
        example = pad(self.bounds[0], (0, self._hidden_columns))  # A point of the right make.
        outputs = Covariance(kernel.to(example), example).outputs
        box = Units.of_box(self.bounds, self._hidden_columns, outputs)
        self._prior_mean = None if mean is None else PriorMean(mean, d, outputs)
        sources = [self._less_mean(source, box) for source in sources]
        _check_kernel(kernel, example, sources)
        data = TrainingSet(sources, self._fitted_units(box, sources))

        super().__init__(_row_numbers(data), data.targets, group_likelihood(data))
        self.data, self.objective, self.covar_module = data, objective, kernel
        self.mean_module = ConstantMean(batch_shape=data.units.scale.squeeze().shape).to(example)
        self._add_loss_term("repeats", RepeatsTerm(self.likelihood.noise_covar))
        if outputs > 1:
            self._add_loss_term("outputs", OutputsTerm(kernel, example))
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
        covariance = Covariance(self.covar_module, self.data.units.lower)(functional, functional)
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
        mean, covariance = self._joint(X)
        covariance = covariance + self._noise_var(X, observation_noise).diag_embed()
        return gaussian(mean, covariance, X, posterior_transform)

    def predict(self, functional: Functional) -> tuple[Tensor, Tensor]:
        """Return the `... x m` mean and `... x m x m` covariance of any functional."""
        mean, covariance, _ = self.belief().against(None)(stack(functional))
        return mean, covariance

    @torch.no_grad()
    def belief(self) -> ExactBelief:
        """Return the posterior over all functionals. It is cached until a hyperparameter moves."""
        settings = torch.cat([parameter.flatten() for parameter in self.parameters()])
        if self._snapshot is None or not torch.equal(settings, self._snapshot[0]):
            self._snapshot = settings, self._belief(frozen(self.covar_module))
        return self._snapshot[1]

    def condition_on_observations(self, X: Any, Y: Tensor, noise: Any = None) -> Model:
        """Return a model with more readings, and with the same hyperparameters and units.

        Args:
            X: `n x d` points at which the objective was read, or `n` functionals. With further
                batch dimensions in `X` or `Y`, as from `fantasize`, the result is only to predict.
            Y: `n x m` readings.
            noise: Their variances. The default is the model's level for that kind of reading.
        """
        if isinstance(X, Functional):
            return self._with_readings(X, Y, noise)
        X, Y = checks.tensor("X", X, ("...", "n", "d")), checks.tensor("Y", Y)
        if X.ndim > 2 or Y.ndim > 2:
            checks.shaped("Y", Y, ("...", X.shape[-2], 1))
            if noise is not None:
                noise = checks.variances("noise", noise, (), ("...", 1))
            return Fantasy(self._joint, self._noise_var, X, Y, noise)
        return self._with_readings(self._read_at(X), Y, noise)

    def get_fantasy_model(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refused: use `condition_on_observations`."""
        raise UnsupportedError(
            f"The train_inputs of a {type(self).__name__} only number its functionals. To add "
            "readings, use condition_on_observations(X, Y)."
        )

    set_train_data = get_fantasy_model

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

    def _add_loss_term(self, name: str, term: AddedLossTerm) -> None:
        self.register_added_loss_term(name)
        self.update_added_loss_term(name, term)

    def _fitted_units(self, box: Units, sources: Sequence[Readings]) -> Units:
        return fit_outcome_units(box, sources)

    def _hidden_now(self) -> Tensor | None:
        """Return the values of the hidden columns at which to predict."""
        return None

    def _belief(self, kernel: Kernel) -> ExactBelief:
        data, noise = self.data, self.likelihood.noise_covar
        constant = self.mean_module.constant.flatten()
        units = data.units.plus(constant).hiding(self._hidden_now())
        rows = Rows(data.functional, data.targets, noise.of_rows()).less(constant)
        prior = Covariance(kernel, data.units.lower)
        return ExactBelief(prior, units, rows, noise.levels(), self._prior_mean)

    def _read_at(self, X: Tensor) -> Functional:
        """Return what a reading at `n x d` points is of, unless it says otherwise."""
        return functional_at("objective", self.objective, X, scalar=True)

    def _joint(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return self.predict(functional_at("objective", self.objective, X, scalar=True).joined())

    def _noise_var(self, X: Tensor, noise: bool | Tensor) -> Tensor:
        """Return the `... x q` variances that `observation_noise` stands for."""
        zeros = X.new_zeros(X.shape[:-1], dtype=torch.float64)
        if isinstance(noise, Tensor):
            return zeros + noise.squeeze(-1)
        return zeros + self._noise_levels(self.objective(X))[0] if noise else zeros

    def _noise_levels(self, functional: Functional) -> list[float]:
        levels = self.likelihood.noise_covar.levels()
        return levels.of(functional) or [levels.by_kind[self.data.groups[0].kind]] * functional.size

    def _less_mean(self, source: Readings, units: Units) -> Readings:
        # This checks the points' width and the outputs, before the user's function meets them.
        units.standardize(source.functional)
        if self._prior_mean is None:
            return source
        return source._replace(Y=source.Y - self._prior_mean(source.functional).detach())

    def _sources_with(self, functional: Functional, Y: Tensor, noise: Any) -> list[Readings]:
        """New readings join the last source of their make, or else stand apart."""
        new = self._less_mean(checked_readings(functional, Y, noise), self.data.units)
        _check_kernel(self.covar_module, self.data.units.lower, [new])
        sources = list(self.data.sources)
        if noise is None and not any(map(new.is_like, sources)):
            # No learned level is theirs, and none can be learned without a fit.
            levels = new.Y.new_tensor(self._noise_levels(functional))
            new = new._replace(Yvar=levels.expand_as(new.Y))
        alike = [index for index, source in enumerate(sources) if new.is_like(source)]
        if not alike:
            return [*sources, new]
        sources[alike[-1]] = sources[alike[-1]].followed_by(new)
        return sources

    def _with_readings(self, functional: Functional, Y: Tensor, noise: Any) -> Self:
        """Return a copy with more readings, and the same hyperparameters."""
        sources = self._sources_with(functional, Y, noise)
        # The copy is spared the old readings and their posterior.
        model = copy.deepcopy(self, {id(self.data): self.data, id(self._snapshot): None})
        model.data = data = TrainingSet(sources, self.data.units)
        model.likelihood = group_likelihood(data)
        model.update_added_loss_term("repeats", RepeatsTerm(model.likelihood.noise_covar))
        ExactGP.set_train_data(model, _row_numbers(data), data.targets, strict=False)
        model.load_state_dict(self.state_dict())
        return model.train(self.training)


def _check_kernel(kernel: Kernel, example: Tensor, sources: Sequence[Readings]) -> None:
    """A kernel that cannot serve these readings should fail here, and not inside a fit."""
    prior = Covariance(kernel, example)
    for functional, _, _ in sources:
        prior.within(functional.with_atoms(functional.atoms.select(slice(1))))


def _row_numbers(data: TrainingSet) -> Tensor:
    return torch.arange(len(data.targets)).to(data.targets).unsqueeze(-1)
