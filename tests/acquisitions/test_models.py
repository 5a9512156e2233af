"""Every kind of BoTorch model is either supported, or refused by name."""

import subprocess
import sys

import pytest
import torch
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.exceptions import InputDataWarning, UnsupportedError
from botorch.models import (
    MixedSingleTaskGP,
    ModelListGP,
    MultiTaskGP,
    PairwiseGP,
    SingleTaskGP,
    SingleTaskVariationalGP,
)
from botorch.models.ensemble import EnsembleModel
from botorch.models.fully_bayesian import SaasFullyBayesianSingleTaskGP
from botorch.models.model import Model
from botorch.models.robust_relevance_pursuit_model import RobustRelevancePursuitSingleTaskGP
from botorch.models.transforms import Log, Normalize, Warp
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel
from gpytorch.means import LinearMean, ZeroMean
from reference import hill_data, joint, slow_gaps, stock_gp, unit_box
from torch.testing import assert_close

from kids_bo.acquisitions import DuelingIDS, KernelizedIDS, optimize_ids
from kids_bo.acquisitions.adapters import belief_of
from kids_bo.models.beliefs.exact import ExactBelief


class Wrapped(Model):
    """The least that BoTorch asks of a model, here with noise that varies by location."""

    num_outputs = 1

    def __init__(self, inner, noise=None):
        super().__init__()
        self.inner, self.noise = inner, noise

    def posterior(self, X, output_indices=None, observation_noise=False, posterior_transform=None):
        noise = self.noise(X) if observation_noise and self.noise else observation_noise
        return self.inner.posterior(X, None, noise, posterior_transform)


def saas(X, Y):
    model = SaasFullyBayesianSingleTaskGP(X, Y)
    samples = {name: 0.1 + torch.rand(3, *shape) for name, shape in SAAS_SHAPES.items()}
    model.load_mcmc_samples(samples)
    return model.eval()


SAAS_SHAPES = {"lengthscale": (1, 2), "outputscale": (), "mean": (), "noise": (1,)}
CACHED = {
    "default": lambda X, Y: stock_gp(X, Y),
    "normalized": lambda X, Y: stock_gp(X, 1e3 * Y + 50, bounds=4 * unit_box(2) - 1),
    "learned bounds": lambda X, Y: SingleTaskGP(X, Y, input_transform=Normalize(2)),
    "fixed noise": lambda X, Y: stock_gp(X, Y, 0.01 + 0.1 * X[:, :1]),
    "repeats": lambda X, Y: stock_gp(X[:5].repeat(4, 1), Y, 0.01 + 0.1 * X[:, :1]),
    "matern": lambda X, Y: stock_gp(X, Y, covar_module=ScaleKernel(MaternKernel(ard_num_dims=2))),
    "sum": lambda X, Y: stock_gp(X, Y, covar_module=RBFKernel(active_dims=[0]) + MaternKernel(1.5)),
    "bare": lambda X, Y: stock_gp(X, Y, outcome_transform=None, mean_module=ZeroMean()),
}
GENERAL = {
    "linear mean": lambda X, Y: stock_gp(X, Y, mean_module=LinearMean(2)),
    "warped": lambda X, Y: SingleTaskGP(X, Y, input_transform=Warp(2, [0, 1])),
    "mixed": lambda X, Y: MixedSingleTaskGP(torch.stack([X[:, 0], X[:, 1].round()], 1), Y, [1]),
    "variational": lambda X, Y: SingleTaskVariationalGP(X, Y),
    "scaled variational": lambda X, Y: SingleTaskVariationalGP(X, Y, input_transform=Normalize(2)),
    "multitask": lambda X, Y: MultiTaskGP(torch.cat([X, Y.round()], 1), Y, 2, output_tasks=[0]),
    "robust": lambda X, Y: RobustRelevancePursuitSingleTaskGP(X, Y),
    "list": lambda X, Y: ModelListGP(stock_gp(X, Y)),
}
# BoTorch's advice on the odd models that these tests build on purpose.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Data .(input features|outcome observations). is not",
    "ignore:The model inputs are of type",
    "ignore:SparseOutlierNoise",
    "ignore:Using an input transform with `SingleTaskVariationalGP`",
)


@pytest.mark.parametrize("name", CACHED)
@pytest.mark.parametrize("acquisition", [KernelizedIDS, DuelingIDS])
def test_the_cached_path_agrees_with_posterior(name, acquisition):
    model, X = CACHED[name](*hill_data()), torch.rand(6, 2, 2)
    options = {
        "choices": torch.rand(40, 2),
        "gain": "directed",
        "X_pending": torch.rand(2, 2),
        "posterior_transform": ScalarizedPosteriorTransform(torch.tensor([-2.0]), 3.0),
    }
    assert isinstance(belief_of(model, options["posterior_transform"]), ExactBelief)
    assert_close(acquisition(model, **options)(X), acquisition(Wrapped(model), **options)(X))


@pytest.mark.parametrize("name", [*CACHED, *GENERAL])
def test_gap_and_noise_come_from_the_posterior(name):
    model, X = {**CACHED, **GENERAL}[name](*hill_data()), torch.rand(12, 2)
    acqf = KernelizedIDS(model, choices=X, beta=2)
    mean, covariance = joint(model, X)
    noise = (joint(model, X, observation_noise=True)[1] - covariance).diag()
    close = {"atol": 1e-4, "rtol": 1e-4}  # Variational models add jitter.
    assert_close(acqf.gap(X[:, None]), slow_gaps(mean, covariance, 2), **close)
    assert_close(
        acqf.information_gain(X[:, None]), (covariance.diag() / noise).log1p() / 2, **close
    )
    assert optimize_ids(KernelizedIDS(model, unit_box(2)))[1].isfinite()


def test_tiny_variances_are_read_past_the_floor_of_variance():
    (X, Y), test = hill_data(), torch.rand(5, 1, 2)
    plain, tiny = (KernelizedIDS(Wrapped(stock_gp(X, s * Y)), choices=X) for s in (1, 1e-6))
    assert_close(tiny.information_gain(test), plain.information_gain(test))


def test_readings_too_small_for_standardize_get_a_warning():
    X, Y = hill_data()
    with pytest.warns(InputDataWarning, match="vary too little for Standardize"):
        KernelizedIDS(stock_gp(X, 1e-12 * Y), unit_box(2))


@pytest.mark.parametrize("name", ["default", "warped", "mixed"])
def test_bounds_of_the_wrong_width_are_named(name):
    with pytest.raises(ValueError, match=r"columns.*bounds"):
        KernelizedIDS({**CACHED, **GENERAL}[name](*hill_data()), unit_box(3))


def test_a_model_may_vary_its_noise():
    model, X = stock_gp(*hill_data(), outcome_transform=None), torch.rand(9, 2)
    own = KernelizedIDS(Wrapped(model, lambda X: 0.1 + X[..., :1]), choices=X)
    told = KernelizedIDS(model, choices=X, noise=lambda X: 0.1 + X[..., 0])
    assert_close(own(X[:, None]), told(X[:, None]))


def test_a_pairwise_model_reports_no_noise_and_still_works():
    X, Y = hill_data()
    pairs = torch.combinations(Y[:, 0].argsort(descending=True))[::4]
    model = PairwiseGP(X, pairs).eval()
    assert_close(joint(model, X[:2] / 2, observation_noise=True), joint(model, X[:2] / 2))
    for acquisition in KernelizedIDS, DuelingIDS:
        acqf = acquisition(model, unit_box(2))
        assert (acqf.greedy - 0.3).norm() < 0.25
        assert 0 < acqf.information_gain(optimize_ids(acqf, method="deterministic")[0][None]) < 2


def test_a_fully_bayesian_model_is_matched_in_its_moments():
    model, X = saas(*hill_data()), torch.rand(8, 2)
    means, covariances = joint(model, X)
    covariance = covariances.mean(dim=0) + means.T.cov(correction=0)
    acqf = KernelizedIDS(model, choices=X, beta=2)
    assert_close(acqf.gap(X[:, None]), slow_gaps(means.mean(dim=0), covariance, 2))
    assert optimize_ids(KernelizedIDS(model, unit_box(2)), 2)[1].isfinite()


def test_several_outcomes_need_a_transform():
    X, Y = hill_data()
    model, first = SingleTaskGP(X, torch.cat([Y, -Y], 1)), torch.tensor([1.0, 0.0])
    with pytest.raises(UnsupportedError, match=r"SingleTaskGP has several.*posterior_transform"):
        KernelizedIDS(model, unit_box(2))
    acqf = KernelizedIDS(model, choices=X, posterior_transform=ScalarizedPosteriorTransform(first))
    assert_close(acqf(X[:, None]), KernelizedIDS(SingleTaskGP(X, Y), choices=X)(X[:, None]))


def test_other_models_are_refused_by_name():
    class Committee(EnsembleModel):
        _num_outputs = 1

        def forward(self, X):
            return X.sum(dim=-1, keepdim=True).unsqueeze(-3).repeat_interleave(3, dim=-3)

    X, Y = hill_data()
    for model, message in [
        (SingleTaskGP(X, Y.exp(), outcome_transform=Log()), "with a Log outcome transform"),
        (Committee(), "Committee gives a EnsemblePosterior"),
        (SingleTaskGP(X.expand(3, -1, -1), Y.expand(3, -1, -1)), r"a batch of shape \(3,\)"),
        (torch.nn.Linear(2, 1), "must be a BoTorch model, but got a Linear"),
    ]:
        with pytest.raises(UnsupportedError, match=message):
            KernelizedIDS(model, unit_box(2))


@pytest.mark.parametrize("wrap", [lambda model: model, Wrapped])
def test_a_float32_model_is_computed_in_float64_and_left_as_it_is(wrap):
    X, Y = (tensor.float() for tensor in hill_data())
    expected = KernelizedIDS(stock_gp(X.double(), Y.double()), unit_box(2), seed=0)
    torch.set_default_dtype(torch.float32)
    model = stock_gp(X, Y)
    acqf = KernelizedIDS(wrap(model), unit_box(2), seed=0)
    x, value = optimize_ids(acqf, method="deterministic")
    assert {x.dtype, value.dtype, acqf.greedy.dtype, model.train_targets.dtype} == {torch.float32}
    assert_close(
        value, optimize_ids(expected, method="deterministic")[1].float(), atol=1e-3, rtol=0
    )


def test_5000_readings_on_50_settings_need_a_small_factor():
    X, Y = hill_data(50)
    belief = belief_of(stock_gp(X.repeat(100, 1), Y.repeat(100, 1)), None)
    assert belief.update.factor.shape == (50, 50)


def test_large_models_are_solved_exactly():
    """GPyTorch alone would switch to conjugate gradients past 800 rows; BoTorch turns that off."""
    script = "import kids_bo.models, gpytorch; print(gpytorch.settings.max_cholesky_size.value())"
    assert int(subprocess.check_output([sys.executable, "-c", script])) > 800
    model, X = stock_gp(*hill_data(900)), torch.rand(5, 2)
    cached, general = (KernelizedIDS(m, choices=X) for m in (model, Wrapped(model)))
    assert_close(cached.information_gain(X[:, None]), general.information_gain(X[:, None]))


def test_a_constant_left_in_float32_is_explained():
    class Sloped(ZeroMean):
        def forward(self, X):
            return X @ torch.ones(2, dtype=torch.float32)

    class Turned(RBFKernel):
        def forward(self, left, right, **options):
            turn = torch.eye(2, dtype=torch.float32)
            return super().forward(left @ turn, right @ turn, **options)

    for part in {"mean_module": Sloped()}, {"covar_module": Turned()}:
        model = SingleTaskGP(torch.rand(5, 2).float(), torch.rand(5, 1).float(), **part)
        with pytest.raises(ValueError, match="register_buffer"):
            KernelizedIDS(model, unit_box(2))


def test_inputs_too_narrow_for_normalize_are_pointed_out():
    model = SingleTaskGP(3e-12 * torch.rand(5, 2), torch.rand(5, 1), input_transform=Normalize(2))
    with pytest.warns(InputDataWarning, match="Pass bounds= to Normalize"):
        KernelizedIDS(model, 3e-12 * unit_box(2))


def test_a_stock_model_without_readings_gives_a_suggestion():
    model = stock_gp(torch.empty(0, 2), torch.empty(0, 1), outcome_transform=None)
    assert optimize_ids(KernelizedIDS(model, unit_box(2), gain="directed"))[1].isfinite()
