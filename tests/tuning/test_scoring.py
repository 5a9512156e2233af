"""The Tuner's use of the rule, against dense algebra, with more candidates than rivals."""

import math
from types import SimpleNamespace

import pytest
import torch
from reference import entropy_drop, slow_gaps, slow_rivals
from slow_drift import SlowDrift
from torch.distributions import Normal
from torch.testing import assert_close

from kids_bo.acquisitions.search.local import Candidates
from kids_bo.models import Value
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit
from kids_bo.models.data.series import Series
from kids_bo.tuning.deciding.scoring import Scoring

K, BETA = 60, 7


def case(drift, policy="ids"):
    """Return a scoring of candidates, and their points, means, covariance and noise."""
    X, rows, scores = torch.rand(12, 2), torch.arange(12), 0.5 * torch.randn(11)
    y = (4 * X).sin().sum(-1) + 0.1 * torch.randn(12)
    t = None if drift == "none" else rows.double()
    series = Series(X, y, math.nan * y, rows // 2 * (drift == "paired"), rows, t)
    belief, points = DriftBelief(series, Fit.initial(2, 0.8).at(scores)), torch.rand(K, 2)
    task = SimpleNamespace(policy=policy, drift=drift, beta=BETA)
    scoring = Scoring(task, belief, Candidates(points, belief.estimate(Value(points))))
    slow = SlowDrift(series, 0.8, scores)
    return scoring, points, *slow.now(points), slow.noise[:1]


@pytest.mark.parametrize("drift", ["model", "paired", "none"])
def test_gaps_and_gains_of_readings_and_of_duels(drift):
    scoring, _, mean, covariance, noise = case(drift)
    greedy, eye, gaps = mean.argmax(), torch.eye(K), slow_gaps(mean, covariance, BETA)
    maps = eye
    if drift == "paired":
        gaps, maps, noise = gaps + gaps[greedy], eye[greedy] - eye, 2 * noise
    leads = eye[slow_rivals(mean, covariance, BETA)] - eye[greedy]
    gains = [[entropy_drop(covariance, read[None], noise, lead) for lead in leads] for read in maps]
    expected = gaps, torch.tensor(gains).mean(dim=-1)
    assert_close(scoring.gaps_and_gains(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("drift", ["model", "paired"])
def test_draws_follow_the_best_mixture_of_the_greedy_candidate_with_another(drift):
    scoring, points, mean, *_ = case(drift)
    (gaps, gains), greedy = scoring.gaps_and_gains(), mean.argmax()
    shares = torch.linspace(0, 1, 1001)[:, None]
    ratios = gaps[greedy].lerp(gaps, shares) ** 2 / gains[greedy].lerp(gains, shares)
    share, other = divmod(int(ratios.nan_to_num(math.inf).argmin()), K)
    generator = torch.Generator().manual_seed(0)
    picks = torch.cat([scoring.pick(generator) for _ in range(200)])
    is_other, is_greedy = ((picks == points[each]).all(dim=-1) for each in (other, greedy))
    assert (is_other | is_greedy).all()
    assert other == greedy or is_other.double().mean() == pytest.approx(share / 1000, abs=0.1)


@pytest.mark.parametrize("policy", ["ucb", "ei"])
def test_the_peers_use_the_variance_of_the_next_reading(policy):
    scoring, points, mean, covariance, _ = case("model", policy)
    std = covariance.diag().sqrt()
    draws = mean + std * Normal(0, 1).icdf(torch.linspace(0, 1, 20_001)[1:-1, None])
    scores = {"ucb": mean + BETA**0.5 * std, "ei": (draws - mean.max()).relu().mean(dim=0)}
    assert torch.equal(scoring.pick(torch.Generator())[0], points[scores[policy].argmax()])
