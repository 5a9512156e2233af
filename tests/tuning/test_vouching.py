"""Each rule by which readings vouch for a setting, on a few readings that isolate it."""

import numpy as np
import pytest
import torch
from simulated import bowl, tuner

from kids_bo import Tuner
from kids_bo.tuning.deciding import detail, vouching

LIMITED = {"constraints": {"loss": (None, 0.5)}, "drift": "none"}
GRID = [{"a": a, "b": b} for a in np.linspace(0, 1, 6) for b in np.linspace(0, 1, 6)]


def test_one_broken_limit_refutes_a_setting_however_many_shots_kept_it():
    top = {"a": 0.7, "b": 0.3}
    rows = [at | {"y": bowl(at), "loss": 0.3 + 0.02 * (n % 3)} for n, at in enumerate(GRID)]
    rows += [top | {"y": 0.0, "loss": loss} for loss in (0.31, 0.32, 0.3, 0.51, 0.31, 0.3)]
    beliefs = tuner(data=rows, **LIMITED)._session.beliefs()
    assert not beliefs.troubled.any()
    point = beliefs.evidence.task.space.points([top])
    assert vouching.standings(beliefs, point) == vouching.Standing.REFUTED


def test_a_point_is_not_clear_where_the_limit_is_expected_to_break_though_none_has():
    rows = [
        {"a": at["a"] / 2, "b": at["b"], "y": 0.1 * at["b"], "loss": 0.48 * at["a"]} for at in GRID
    ]
    beliefs = tuner(data=rows, **LIMITED)._session.beliefs()
    points = beliefs.evidence.task.space.points([{"a": 0.2, "b": 0.5}, {"a": 0.7, "b": 0.5}])
    with torch.inference_mode():
        assert vouching.is_clear(beliefs, points).tolist() == [True, False]


def test_advice_that_kept_its_limit_by_luck_is_warned_of():
    losses = [0.56, 0.6, 0.54, 0.62, 0.49, 0.58, 0.55, 0.61, 0.57, 0.59, 0.53, 0.6]
    settings = [{"a": 0.5 + 0.01 * n, "b": 0.5} for n in range(len(losses))]
    rows = [at | {"y": bowl(at), "loss": loss} for at, loss in zip(settings, losses, strict=True)]
    best = tuner(data=rows, **LIMITED).recommend()
    assert best.setting == settings[4]
    assert any("this was luck" in warning for warning in best.warnings)


def test_advice_between_the_readings_of_a_knob_with_steps_is_said_to_be_unread():
    rows = [{"a": a, "y": -((a - 4) ** 2)} for a in np.arange(0.5, 9)]
    best = Tuner({"a": {"bounds": (0, 9), "step": 1}}, maximize="y", data=rows).recommend()
    assert best.setting == {"a": 4}
    assert any("never read" in warning for warning in best.warnings)


def test_a_reference_whose_only_fine_reading_is_set_aside_is_in_dispute_until_read_again():
    """The signal is lost after the first reading, and is back when the machine is far away."""
    rng, start = np.random.default_rng(0), {"a": 0.1, "b": 0.1}
    near, way = 0.1 + 0.03 * rng.normal(size=(12, 2)), np.linspace([0.2, 0.2], [0.8, 0.8], 20)
    result = tuner(start=start, drift="none")
    result.tell(start, 0.5)
    for a, b in [*near, (0.1, 0.1), *way, *(0.8 + 0.05 * rng.normal(size=(10, 2)))]:
        far_peak = 0.8 * np.exp(-10 * ((a - 0.8) ** 2 + (b - 0.8) ** 2))
        result.tell({"a": a, "b": b}, far_peak + 0.005 * rng.normal())
    assert any("once read far better" in each for each in result.recommend().warnings)
    result.tell(start, 0.0)
    assert not result.recommend().warnings


@pytest.mark.parametrize(("spike", "seed"), [(0.07, 2), (0.1, 1)])
def test_rare_spikes_are_not_taken_for_detail(spike, seed):
    """These are too small to be left out, so they swell the noise. The repeats miss them."""
    rng = np.random.default_rng(seed)
    points = 0.01 * rng.normal(size=(60, 2)) + np.linspace(0.2, 0.8, 60)[:, None]
    points = np.concatenate([points, points[:6]])
    y = 0.2 * np.sin(4 * points[:, 0]) + 0.01 * rng.normal(size=66)
    y[7:60:6] += spike * (-1) ** np.arange(9)
    rows = [{"a": a, "b": b, "y": each} for (a, b), each in zip(points, y, strict=True)]
    situation = tuner(data=rows, drift="none")._session.situation("")
    assert situation.noise_std > 0.02
    with torch.inference_mode():
        assert not detail.surpluses(situation, situation.vouched).any()
