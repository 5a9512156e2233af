"""`DriftGP` in BoTorch's own machinery."""

import copy
import math
import pickle
import warnings
from datetime import datetime

import pytest
import torch
from botorch.acquisition import (
    LogExpectedImprovement,
    UpperConfidenceBound,
    qKnowledgeGradient,
    qLogNoisyExpectedImprovement,
)
from botorch.exceptions import InputDataWarning
from botorch.optim import optimize_acqf
from reference import fit, grid, hill, joint, unit_box
from slow_drift import SlowDrift
from torch.testing import assert_close

from kids_bo.acquisitions import DuelingIDS, GradientIDS, KernelizedIDS, optimize_ids
from kids_bo.models import Difference, DriftGP, Mean
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit
from kids_bo.models.data.series import Series

BOX, GRID, CLOSE = unit_box(2), grid(21, 2), {"atol": 1e-6, "rtol": 1e-5}
PEAK = GRID[hill(GRID).argmax()]


def drift(t):
    return (t / 5).sin() - t / 5


def drifting(n=60):
    X = torch.rand(n, 2)
    return X, hill(X) + drift(torch.arange(n))[:, None] + 0.02 * torch.randn(n, 1)


def with_random_scores(n=12):
    """Return a model, and the same as a series in its standard units and as a slow reference."""
    (X, Y), scores, rows = drifting(n), 0.5 * torch.randn(11), torch.arange(n)
    Y = Y - Y.median()
    model = DriftGP(X, Y, 0.3, bounds=BOX)
    settings, clock = model.covar_module.kernels
    settings.scores.data, clock.scores.data = scores[:6], scores[6:10]
    offset, scale = map(float, model.data.units[2:4])
    model.mean_module.constant = -offset / scale
    series = Series(X, Y[:, 0], torch.full((n,), 0.3), 0 * rows, rows, rows.double())
    return model, series, scale, scores


def test_the_posterior_is_what_would_be_read_now_and_is_the_tuners():
    model, series, scale, scores = with_random_scores()
    X = torch.rand(5, 2)
    mean, covariance = SlowDrift(series, scale, scores).now(X)
    assert_close(joint(model, X), (scale * mean, scale**2 * covariance), atol=1e-4, rtol=1e-4)
    own, variance = DriftBelief(series, Fit.initial(2, scale).at(scores)).readings(X)
    assert_close((own, variance), (mean, covariance.diag()), **CLOSE)


def test_the_log_det_gain_is_the_information_about_the_function_and_not_the_drift():
    model, series, scale, scores = with_random_scores()
    slow, X = SlowDrift(series, scale, scores), torch.rand(3, 2)
    clocks = torch.cat([slow.clocks, slow.next_clock.expand(3, 2)])
    given_function = slow.bias(clocks, clocks) + slow.noise[0] * torch.eye(15)
    both = torch.cat([series.X, X])
    readings = given_function + slow.settings(both, both)

    def information(n):
        return (readings[:n, :n].logdet() - given_function[:n, :n].logdet()) / 2

    gains = [
        KernelizedIDS(model, BOX).information_gain(X),
        KernelizedIDS(model, BOX, X_pending=X[:2], maximize=False).information_gain(X[2:]),
    ]
    expected = [information(15) - information(12), information(15) - information(14)]
    assert_close(gains, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("slope", [0, 30])
def test_a_fit_separates_the_function_from_the_drift(slope):
    X, Y = drifting()
    model = fit(DriftGP(X, Y + slope * torch.arange(60)[:, None] / 60, bounds=BOX))
    assert (KernelizedIDS(model, BOX).greedy - PEAK).norm() < 0.1
    now = hill(PEAK) + drift(torch.tensor(60)) + slope
    assert model.posterior(PEAK[None]).mean.item() == pytest.approx(now.item(), abs=0.2)
    difference, _ = model.predict(Difference(X[:20], X[20:40]))
    assert_close(difference, hill(X[:20]) - hill(X[20:40]), atol=0.15, rtol=0)
    average = model.posterior(GRID[:, None]).mean.mean().item()
    assert model.predict(Mean(*BOX))[0].item() == pytest.approx(average, abs=0.05)


@pytest.mark.parametrize("bias", [lambda t: 10 * t, lambda t: 1000 * (t > 20)])
def test_a_drift_that_dwarfs_the_function_is_named(bias):
    X, Y = drifting(40)
    with warnings.catch_warnings(action="error"):
        DriftGP(X, Y, bounds=BOX)
    with pytest.warns(InputDataWarning, match="far larger than all else") as caught:
        DriftGP(X, Y + bias(torch.arange(40))[:, None], bounds=BOX)
    assert caught[0].filename == __file__


def test_units_and_the_order_of_timed_rows_do_not_matter():
    (X, Y), order, times = drifting(20), torch.randperm(20), torch.rand(20).cumsum(0)
    plain = DriftGP(X, Y, bounds=BOX, times=times)
    other = DriftGP(5 * X[order], 1e-9 * Y[order], bounds=5 * BOX, times=1e9 + 60 * times[order])
    mean, covariance = joint(other, 5 * GRID[:9])
    assert_close((1e9 * mean, 1e18 * covariance), joint(plain, GRID[:9]), atol=1e-5, rtol=1e-5)
    evenly = DriftGP(X, Y, bounds=BOX, times=range(0, 200, 10))
    assert_close(joint(evenly, X), joint(DriftGP(X, Y, bounds=BOX), X))


def test_our_acquisitions_and_botorchs_work():
    X, Y = drifting(25)
    model = fit(DriftGP(X.float(), Y.float(), bounds=BOX))
    incumbent = model.posterior(X).mean.max()
    for acqf, q in [
        (UpperConfidenceBound(model, 2.0), 1),
        (LogExpectedImprovement(model, incumbent), 1),
        (qLogNoisyExpectedImprovement(model, X), 2),
        (qKnowledgeGradient(model, num_fantasies=2), 1),
        (KernelizedIDS(model, BOX), 2),
    ]:
        options = {"num_restarts": 2, "raw_samples": 32, "options": {"maxiter": 5}}
        points, value = optimize_acqf(acqf, BOX, q=q, **options)
        assert points.shape == (q, 2)
        assert value.isfinite()
    for acqf in KernelizedIDS(model, BOX, gain="directed"), DuelingIDS(model, BOX):
        assert optimize_ids(acqf, q=2)[0].shape == (2, 2)
    with pytest.raises(ValueError, match="Gradients need a smooth kernel"):
        GradientIDS(model, BOX, noise=0.1)


def test_conditioning_moves_on_in_time():
    model, series, scale, scores = with_random_scores()
    X, Y, rows = torch.rand(3, 2), torch.tensor([[-9.0], [9], [1]]), torch.arange(15)
    y, noise_var = torch.cat([series.y, Y[:, 0]]), torch.full((15,), 0.3)
    for times, t in (None, rows), ([11, 15, 20], [*range(12), 11, 15, 20]):
        t = torch.as_tensor(t).double()
        longer = Series(torch.cat([series.X, X]), y, noise_var, 0 * rows, rows, t)
        slow = SlowDrift(longer, scale, scores)
        slow.targets = y / scale
        mean, covariance = slow.now(X)
        conditioned = model.condition_on_observations(X, Y, times=times)
        assert type(conditioned) is DriftGP
        assert_close(
            joint(conditioned, X), (scale * mean, scale**2 * covariance), atol=1e-3, rtol=0
        )


def test_copies_pickles_and_warm_starts():
    X, Y = drifting(15)
    model, fresh = fit(DriftGP(X, Y, bounds=BOX)), DriftGP(X, Y, bounds=BOX)
    fresh.load_state_dict(model.state_dict())
    for twin in fresh, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_close(joint(twin, X), joint(model, X))


@pytest.mark.parametrize("n", [1, 2, 5])
@pytest.mark.parametrize("times", [None, 0])
def test_few_equal_readings_give_a_finite_suggestion(n, times):
    times = times if times is None else [0] * n
    model = fit(DriftGP(torch.rand(n, 2), torch.ones(n, 1), bounds=BOX, times=times))
    assert optimize_ids(KernelizedIDS(model, BOX))[1].isfinite()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times": [1, 2]}, "times must have"),
        ({"times": [1, 2, math.nan]}, "times must be finite"),
        ({"times": [datetime(2026, 1, day) for day in (1, 2, 3)]}, "Convert dates to seconds"),
        ({"times": torch.tensor([1.7e9] * 3).float()}, "in float64"),
        ({"bounds": unit_box(4)}, "bounds must have"),
        ({"Y": torch.ones(3)}, "Y must have"),
        ({"X": torch.ones(0, 2), "Y": torch.ones(0, 1)}, "number of readings"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        DriftGP(**{"X": torch.rand(3, 2), "Y": torch.rand(3, 1), "bounds": BOX, **change})


def test_the_clock_is_no_column_of_the_users():
    with pytest.raises(ValueError, match="points of 2 columns, but got 4"):
        DriftGP(*drifting(5), bounds=BOX).posterior(torch.rand(1, 4))
