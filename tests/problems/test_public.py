import math

import pytest
import torch
from botorch.test_functions import Branin, SixHumpCamel, SyntheticTestFunction
from scipy.integrate import dblquad
from torch.testing import assert_close

from kids_bo.experiments import list_problems
from kids_bo.problems import AresMiss, BeamRadius, Camelback, LaserPower, get, with_drift


def anywhere(function, *shape):
    return function.bounds[0].lerp(function.bounds[1], torch.rand(*shape, function.dim))


def an_action(problem):
    if getattr(getattr(problem, "game", None), "is_ball", False):
        return problem.game.features[:1]
    if hasattr(problem, "game"):
        return torch.tensor([1])
    if hasattr(problem, "start"):
        return torch.tensor([[*problem.start.values()]], dtype=torch.float64)
    return problem.bounds.mean(dim=0, keepdim=True)


@pytest.mark.parametrize("kind", [Camelback, LaserPower, BeamRadius, AresMiss])
def test_the_functions_are_botorchs_kind(kind):
    plain, X = kind(), anywhere(kind(), 50, 20)
    assert isinstance(plain, SyntheticTestFunction)
    assert_close(kind(negate=True)(X), -plain(X))
    assert_close(plain(X[3, 4]), plain(X)[3, 4])
    assert (kind(noise_std=0.1)(X) - plain(X)).std() == pytest.approx(0.1, rel=0.1)
    sign = 1 if plain.is_minimization_problem else -1
    assert (sign * (plain(X) - plain.optimal_value) >= 0).all()
    assert plain(X.float()).dtype == torch.float32


def test_the_functions_have_their_values():
    X = anywhere(Camelback(), 100)
    assert_close(Camelback()(X), SixHumpCamel()(X).clamp_max(2.5))
    assert Camelback()(Camelback().optimizers).tolist() == pytest.approx([-1.0316] * 2, abs=1e-4)
    power = dblquad(lambda y, x: math.exp(-((x - 0.2) ** 2) - y**2), -0.5, 0.5, 0, 1)[0]
    assert LaserPower(centre=(0.2, 0))(torch.tensor([0, 0.5])).item() == pytest.approx(power)
    beamline, ares = get("beamline", seed=3), get("ares", seed=3)
    start = an_action(beamline)
    assert_close(BeamRadius(seed=3)(start), -beamline.rewards(start))
    assert_close(AresMiss(seed=3)(start), ares.regret(start))


def test_the_original_laser_is_linear_in_its_features():
    problem, ticks = get("laser-original-transductive", runs=18, noise_var=1e-12), [-0.5, 0, 0.5]
    pixels = torch.tensor(
        [
            [math.exp(-((x + a - 0.5) ** 2) - (y + b - 0.5) ** 2) for a in ticks for b in ticks]
            for x in ticks
            for y in ticks
        ]
    )
    rewards, actions = torch.cat([pixels.mean(dim=-1), torch.zeros(9)]), torch.arange(18)
    assert_close(problem.regret(actions), rewards.max() - rewards)
    assert_close(problem.observe(actions), torch.cat([0 * pixels, pixels]), atol=1e-5, rtol=0)
    assert_close(problem.game.features[:, 18], rewards)


def test_keywords_change_the_settings():
    assert get("random-arms", k=9, d=4, noise_var=2).game.features.shape == (1, 9, 4)
    assert get("camelback", grid=5).game.num_actions == 25
    assert get("laser-invasive", centre=(0, 0)).regret(torch.tensor([4])) == 0
    assert get("dynamic-pricing", prices=5, theta=[0, 0, 0, 1, 0]).regret(torch.tensor([3])) == 0
    assert get("logistic-5d", k=3, link="poisson").game.num_actions == 3
    quiet = get("branin", noise_std=0)
    assert quiet.observe(an_action(quiet)) == quiet.observe(an_action(quiet))
    with pytest.raises(ValueError, match=r"get\('ares', ...\).*did you mean 'noise_std'"):
        get("ares", noise_sd=1)
    with pytest.raises(ValueError, match="did you mean 'camelback'"):
        get("camelbak")


@pytest.mark.parametrize("name", [each for each in list_problems() if each[:9] != "beamline-"])
def test_any_problem_takes_a_drift_that_leaves_its_regret(name):
    plain, drifting = get(name), with_drift(name, lambda round_: 0.1 * round_)
    assert type(drifting) is type(plain)
    action, changes = an_action(plain), []
    for _ in range(3):
        if name != "beamline":
            assert_close(drifting.regret(action), plain.regret(action))
        changes.append((drifting.observe(action) - plain.observe(action)).flatten()[0].item())
    if type(plain).__name__ not in ("GLBProblem", "OutcomeProblem") and not math.isnan(changes[0]):
        assert changes == pytest.approx([0.1, 0.2, 0.3])


def test_a_drift_moves_the_odds_where_readings_are_draws():
    actions = torch.zeros(20_000, dtype=torch.long)
    coins = with_drift(get("logistic", len(actions), norm=0), lambda round_: -1)
    assert coins.observe(actions).mean() == pytest.approx(1 / (1 + math.e), abs=0.01)
    apples = with_drift(get("apple-tasting", len(actions), theta=[0.5, 0.5]), lambda round_: 1)
    taste = int((apples.game.signals[:, 0] != apples.game.signals[:, 1]).byte().argmax())
    are_last = apples.observe(actions + taste) == apples.game.signals[taste, 1]
    assert are_last.double().mean() == pytest.approx(math.e / (1 + math.e), abs=0.01)


def test_a_test_function_takes_the_default_drift():
    problem, x = with_drift(Branin()), torch.zeros(1, 2)
    assert (problem.observe(x) + Branin()(x)).item() == pytest.approx(math.sin(0.2) - 0.1)
    with pytest.raises(ValueError, match="function of the round"):
        with_drift("branin", 0.1)


@pytest.mark.parametrize("name", ["random-arms", "logistic-ball", "branin", "ares", "quadrature"])
def test_actions_are_checked_and_converted(name):
    problem = get(name)
    action = an_action(problem)
    assert_close(problem.regret(action.float()), problem.regret(action), atol=1e-4, rtol=1e-4)
    for wrong in action.repeat_interleave(2, dim=0), action * torch.nan:
        with pytest.raises(ValueError, match="actions must"):
            problem.observe(wrong)


def test_a_negative_index_is_no_action():
    with pytest.raises(ValueError, match="integers from 0 to 5"):
        get("random-arms").regret(torch.tensor([-1]))


def test_the_default_drift_on_ares_is_in_millimetres():
    action = an_action(get("ares"))
    shift = with_drift("ares").observe(action) - get("ares").observe(action)
    assert_close(shift, torch.full_like(shift, 1e-3 * (math.sin(0.2) - 0.1)))
