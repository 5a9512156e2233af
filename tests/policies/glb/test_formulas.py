"""Estimates, sets and decisions, against published values, quadrature and SciPy's solvers."""

import math

import numpy as np
import pytest
import torch
from scipy import optimize, special
from torch.testing import assert_close

from kids_bo.games import GLBGame, Link
from kids_bo.games.links import LINKS
from kids_bo.policies import GLMUCB, IDS, OFUGLB, ECOLog, EllipsoidUCB

ARMS = np.array([[1, 0], [0, 1], [0.6, 0.8]])
CUMULANTS = {
    "logistic": lambda z: np.logaddexp(0, z),
    "poisson": np.exp,
    "identity": lambda z: z**2 / 2,
}
SLOPES = {
    "logistic": lambda z: special.expit(z) * special.expit(-z),
    "poisson": np.exp,
    "identity": np.ones_like,
}


def told(policy, counts, sums):
    for arm, (count, total) in enumerate(zip(counts, sums, strict=True)):
        for _ in range(count):
            policy.tell([arm], [total / count])
    return policy


def on_ball(objective, bound, start, *limits):
    limits = [{"type": "ineq", "fun": f} for f in (lambda x: bound**2 - x @ x, *limits)]
    return optimize.minimize(
        objective, start, constraints=limits, tol=1e-12, options={"maxiter": 500}
    ).x


@pytest.mark.parametrize(
    ("link", "bound", "sums", "estimate", "least", "levels", "ratio", "values"),
    [
        ("logistic", 5, (8, 2, 15), (1.5543, 0.0047), 19.7873,
         (26.9848, 26.4427, 26.4043), 17.8308, (4.9417, 2.4886, 1.9971)),
        ("poisson", 2, (25, 4, 38), (0.9354, 0.0475), 20.7904,
         (28.0708, 28.0631, 28.0600), 17.9535, (1.5995, 0.8366, 0.4557)),
    ],
)  # fmt: skip
def test_the_deterministic_check(link, bound, sums, estimate, least, levels, ratio, values):
    mixture, laplace, likelihood = (
        told(OFUGLB(GLBGame(ARMS, link, bound), confidence=name), (10, 5, 20), sums)
        for name in ("mixture", "laplace", "likelihood-ratio")
    )
    assert mixture.estimate[0].tolist() == pytest.approx(estimate, abs=1e-4)
    found = [policy._region().level.item() for policy in (mixture, laplace, likelihood)]
    assert found == pytest.approx([*levels[:2], least + ratio], abs=2e-4)
    arms = [[1, 0], [0, 1], [-0.6, 0.8]]
    assert mixture.optimistic_values(arms)[0].tolist() == pytest.approx(values, abs=1e-3)
    grid, ridge = np.stack(np.mgrid[-8:8:0.02, -8:8:0.02], axis=-1), 2 / bound**2
    losses = CUMULANTS[link](grid @ ARMS.T) @ [10, 5, 20] - grid @ ARMS.T @ sums
    evidence = special.logsumexp(
        -losses - ridge / 2 * (grid**2).sum(-1), b=0.02**2 * ridge / 2 / np.pi
    )
    assert math.log(20) - evidence == pytest.approx(levels[2], abs=1e-3)


@pytest.mark.parametrize("link", LINKS)
def test_links_match_autograd_and_quadrature(link):
    own, z = LINKS[link], torch.linspace(-6, 6, 9, requires_grad=True)
    assert_close(
        own.mean(z.detach()),
        torch.autograd.functional.jacobian(lambda z: own.cumulant(z.clone()).sum(), z),
    )
    assert own.slope(z.detach()).numpy() == pytest.approx(SLOPES[link](z.detach().numpy()))
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    exact = CUMULANTS[link](z.detach().numpy()[:, None] + nodes) @ weights / weights.sum()
    assert (own.smoothed(z.detach(), torch.ones(9)).numpy() >= exact * (1 - 1e-9)).all()


def test_kappa():
    assert GLBGame(ARMS).kappa == pytest.approx(37.6, abs=0.05)
    assert GLBGame(2 * ARMS, "poisson", 1).kappa == pytest.approx(math.exp(4))
    assert GLBGame(ARMS, "identity").kappa == 1


@pytest.mark.parametrize("confidence", ["mixture", "convex"])
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(("d", "n", "bound"), [(2, 1, 8), (2, 200, 1), (5, 30, 3), (12, 60, 4)])
def test_estimate_and_planner_match_slsqp(d, n, bound, link, confidence):
    X = (
        torch.nn.functional.normalize(torch.randn(8, d), dim=-1)
        * torch.linspace(0.3, 1, 8)[:, None]
    )
    policy = OFUGLB(GLBGame(X, link, bound), confidence=confidence, discount=0.995)
    actions, ridge = torch.randint(8, (n,)), d / bound**2
    rewards = (X[actions, 0] + 0.1 * torch.randn(n) > 0).double().numpy()
    for action, reward in zip(actions, rewards, strict=True):
        policy.tell([action], [reward])
    X, weights = X.numpy(), 0.995 ** np.arange(n)[::-1]

    def loss(x, ridge):
        z = X[actions.numpy()] @ x
        return weights @ (CUMULANTS[link](z) - rewards * z) + ridge / 2 * x @ x

    estimate = on_ball(lambda x: loss(x, ridge), bound, np.zeros(d))
    assert policy.estimate[0].numpy() == pytest.approx(estimate, abs=1e-4)
    level, kept = policy._region().level.item(), ridge * (confidence == "convex")
    if confidence == "convex":
        assert level == pytest.approx(
            loss(estimate, ridge) + d * math.log(20 * (1 + weights.sum()))
        )
    best = [
        a @ on_ball(lambda x, a=a: -a @ x, bound, estimate, lambda x: level - loss(x, kept))
        for a in X
    ]
    assert policy.optimistic_values()[0].numpy() == pytest.approx(np.add(best, 2.5e-4), abs=3e-4)
    assert best[policy.ask()] > max(best) - 1e-3


def test_the_variance_sensitive_set_and_its_relaxation():
    counts, sums, ridge = np.array([400, 300, 299]), np.array([390, 100, 250]), 2 * math.log(1000)
    sensitive, relaxed = (
        told(OFUGLB(GLBGame(ARMS), confidence=name), counts, sums)
        for name in ("variance-sensitive", "convex-provable")
    )
    thetas, expected = 6 * torch.rand(300, 1, 2) - 3, []
    for theta in thetas[:, 0].numpy():
        z = ARMS @ theta
        gradient = (counts * special.expit(z) - sums) @ ARMS + ridge * theta
        hessian = ARMS.T @ np.diag(counts * SLOPES["logistic"](z)) @ ARMS + ridge * np.eye(2)
        expected.append(gradient @ np.linalg.solve(hessian, gradient) <= 24.04**2)
    assert sensitive.contains(thetas)[:, 0].tolist() == expected
    assert 30 < sum(expected) < 270
    region = relaxed._region()
    assert (region.level - region.loss(relaxed.estimate)).item() == pytest.approx(32239, rel=1e-3)
    with pytest.raises(ValueError, match="not convex"):
        sensitive.ask()


@pytest.mark.parametrize("gain", ["directed", "logdet"])
def test_ids(gain):
    policy = told(IDS(GLBGame(ARMS), gain=gain), (10, 5, 20), (8, 2, 15))
    policy.ask()
    z = ARMS @ [1.5543, 0.0047]
    slopes = SLOPES["logistic"](z)
    H = ARMS.T @ np.diag([10, 5, 20] * slopes) @ ARMS + 2 / 25 * np.eye(2)
    after = [H + slope * np.outer(a, a) for a, slope in zip(ARMS, slopes, strict=True)]
    size = np.linalg.det if gain == "logdet" else lambda M: 1 / np.linalg.inv(M)[0, 0]
    assert policy.gains[0].numpy() == pytest.approx(
        [np.log(size(M) / size(H)) / 2 for M in after], rel=1e-3
    )
    assert policy.gaps[0].numpy() == pytest.approx(
        special.expit(4.9417) - special.expit(z), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_closed_form_policies(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 30, 3)
    sums, others = rng.binomial(counts, 0.6), rng.normal(size=(40, 2)) / 2
    log_rounds, least = 2 * math.log(20 * (1 + counts.sum())), SLOPES["logistic"](5)
    V = ARMS.T @ np.diag(counts) @ ARMS + np.eye(2)
    noise = math.sqrt(2 * math.log(20) + math.log(np.linalg.det(V))) / 2
    game = GLBGame(ARMS)
    for policy, width in (
        (GLMUCB(game), math.sqrt(log_rounds) / 4),
        (GLMUCB(game, beta="provable"), (noise / least + 5) / 4),
        (EllipsoidUCB(game), math.sqrt(log_rounds)),
    ):
        theta = told(policy, counts, sums).estimate[0].numpy()
        mean, M = special.expit(others @ theta), V
        if isinstance(policy, EllipsoidUCB):
            slopes = counts * SLOPES["logistic"](ARMS @ theta)
            mean, M = others @ theta, ARMS.T @ np.diag(slopes) @ ARMS + 2 / 25 * np.eye(2)
        assert policy.ask(others) == np.argmax(
            mean + width * np.diag(others @ np.linalg.inv(M) @ others.T) ** 0.5
        )


@pytest.mark.parametrize(
    ("link", "options"),
    [
        ("logistic", {}),
        ("poisson", {}),
        ("logistic", {"beta": "paper"}),
        ("logistic", {"restricted": True, "beta": "paper"}),
    ],
)
def test_ecolog_takes_implicit_steps(link, options):
    bound, paper, aside = 9 if "restricted" in options else 0.7, "beta" in options, []
    policy, ridge = ECOLog(GLBGame(ARMS, link, bound), **options), 2 / bound**2
    theta, W, eta = np.zeros(2), np.eye(2) * (1 if paper else ridge), 1 / (2 + 2 * bound * paper)

    def loss(x, readings):
        return sum(CUMULANTS[link](a @ x) - r * a @ x for a, r in readings)

    def step(readings, *limits):
        return on_ball(
            lambda x: eta * (x - theta) @ W @ (x - theta) + loss(x, readings), bound, theta, *limits
        )

    for t in range(1, 25):
        a, r, limits = ARMS[t % 3], float(t % 7 > 0), []
        policy.tell([t % 3], [r])
        kept = [(a, r)]
        if "restricted" in options:
            trials = [(a, 0), (a, 1)], [(a, 0)], [(a, 1)]
            both, *each = (SLOPES[link](a @ step(readings)) for readings in trials)
            if both > 2 * min(each):
                aside, kept = aside + kept, []
            centre = on_ball(lambda x, seen=aside: loss(x, seen) + ridge / 2 * x @ x, bound, theta)
            V = ridge * np.eye(2) + SLOPES[link](bound) * sum(np.outer(a, a) for a, _ in aside)
            limits = [
                lambda x, c=centre, V=V, t=t: 2 * math.log(20 * (t + 1)) - (x - c) @ V @ (x - c)
            ]
        theta = step(kept, *limits)
        W = W + len(kept) * SLOPES[link](a @ theta) * np.outer(a, a)
        assert policy.estimate[0].numpy() == pytest.approx(theta, abs=1e-4)
    assert (0 < len(aside) < 24) == ("restricted" in options)


def test_a_new_link_is_one_small_class():
    class Noisy(Link):
        """Gaussian noise of variance 4."""

        def cumulant(self, z):
            return 2 * z**2

        def mean(self, z):
            return 4 * z

        def slope(self, z):
            return 0 * z + 4

        def smoothed(self, z, variance):
            return 2 * (z**2 + variance)

    policy = told(IDS(GLBGame([[1.0], [-1.0]], Noisy(), 1)), (6, 0), (12, 0))
    assert policy.estimate.item() == pytest.approx(12 / 25)
    assert policy.ask() == 0


def test_arms_never_played_change_no_value():
    angles = np.linspace(0, 2 * np.pi, 20_000)
    arms = np.concatenate([ARMS, np.stack([np.cos(angles), np.sin(angles)], axis=-1)])
    few, many = (told(OFUGLB(GLBGame(each)), (10, 5, 20), (7, 1, 12)) for each in (ARMS, arms))
    assert_close(many.optimistic_values()[:, :3], few.optimistic_values(), atol=5e-4, rtol=0)
