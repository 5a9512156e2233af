"""A long series keeps the factor of its first rows."""

import math

import pytest
import torch
from torch.testing import assert_close

from kids_bo.models.beliefs import growing
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit
from kids_bo.models.data.condensing import steadily_condensed
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import Learner


def run(n, settings=None, drifts=True):
    """Return readings at uneven times, of new settings or of a few that are repeated."""
    X = (
        torch.rand(n, 3)
        if settings is None
        else torch.rand(settings, 3)[torch.arange(n) % settings]
    )
    rows, times = torch.arange(n), (1 + torch.rand(n)).cumsum(0)
    y = X.square().sum(dim=-1) + drifts * (times / 40).sin() + 0.05 * torch.randn(n)
    return Series(X, y, math.nan * y, 0 * rows, rows, times if drifts else None)


@pytest.mark.parametrize("n", [350, 351, 399])
def test_the_extended_factor_gives_what_dense_algebra_does(n):
    model = DriftBelief(run(n), Fit.initial(3, 1.0), growing.Heads())
    gram = sum(kernel(model.points).to_dense() for kernel in model.fit.kernels)
    gram = (gram + model.rows.noise_var.diag()).detach()
    cross = torch.randn(4, 2, n)
    whitened = model.update.whiten(cross)
    assert_close(model.update.factor, torch.linalg.cholesky(gram))
    assert_close(model.update.precision, gram.inverse())
    assert_close(model.coefficients, torch.linalg.solve(gram, model.targets))
    assert_close(whitened @ whitened.mT, cross @ gram.inverse() @ cross.mT)


@pytest.mark.parametrize(("settings", "drifts"), [(None, True), (7, True), (7, False)])
def test_within_a_block_a_reading_only_adds_a_row(settings, drifts):
    series = run(650, settings, drifts)
    before, after = (steadily_condensed(series.select(slice(n)), 400) for n in (610, 649))
    assert len(before.y) + 39 == len(after.y) <= 400
    assert_close(after.select(slice(len(before.y))), before, rtol=0, atol=0, equal_nan=True)


def test_new_rows_get_the_noise_that_the_merged_repeats_showed():
    rows = steadily_condensed(run(610, 7, drifts=False), 400)
    assert rows.noise_var[-10:].tolist() == pytest.approx([0.05**2] * 10, rel=0.2)


def test_a_kept_head_spares_the_work_and_changes_no_digit(monkeypatch):
    series, learner, factored, whole = run(420), Learner(screens=True), [], growing._whole

    def known(count):
        return series.select(slice(count))

    learner.learn(418, known)
    monkeypatch.setattr(growing, "_whole", lambda *given: factored.append(1) or whole(*given))
    kept = learner.learn(419, known).model
    assert not factored
    assert kept.coefficients.equal(Learner(screens=True).learn(419, known).model.coefficients)
    assert factored


def test_a_head_is_kept_when_the_readings_have_gained_a_context_since_the_fit():
    """So it is in the first readings after a long log of earlier data."""
    series = run(420)._replace(context=torch.rand(420, 1), present=torch.zeros(420, 1))
    fit, heads = Fit.initial(3, 1.0), growing.Heads()
    first, second = (DriftBelief(series.select(slice(400)), fit, heads) for _ in range(2))
    assert first.update is second.update
