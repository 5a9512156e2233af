"""What every scale in `SCALES` must do. A new one is tested by being listed there."""

import json
from itertools import pairwise

import pytest
import torch
from torch.testing import assert_close

from kids_bo import Tuner
from kids_bo.tuning import read_log
from kids_bo.tuning.task.scales import SCALES, scale_for

LOWER, UPPER, STEP = 0.01, 0.9, 0.3
pytestmark = pytest.mark.parametrize("key", SCALES)


def test_levels_rise_and_lead_back_to_their_numbers(key):
    scale, numbers = scale_for(key), torch.linspace(LOWER, UPPER, 20)
    levels = scale.levels(numbers)
    assert (levels.diff() > 0).all()
    assert_close(scale.numbers(levels), numbers)
    assert scale.level(LOWER) == pytest.approx(float(levels[0]))
    assert scale.rise(LOWER, UPPER - LOWER) == pytest.approx(float(levels[-1] - levels[0]))


def test_far_outside_the_bounds_nothing_is_nan_or_out_of_order(key):
    scale, far = scale_for(key), torch.tensor([-1e6, -1, 0, LOWER, UPPER, 1e6, torch.inf])
    for mapped in scale.levels(far), scale.numbers(far):
        assert (mapped[1:] >= mapped[:-1]).all()


def test_a_knob_is_tuned_journalled_resumed_and_read_from_a_log(key, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scale = scale_for(key)
    width = scale.rise(LOWER, UPPER - LOWER)
    best_level = scale.level(LOWER) + 0.7 * width

    def miss(setting):
        return ((scale.level(setting["g"]) - best_level) / width) ** 2

    knob = {"bounds": [LOWER, UPPER], key: True}
    tuner = Tuner({"g": knob}, minimize="y", max_step={"g": STEP}, journal="run.jsonl")
    assert miss(tuner.run(miss, 12, progress=False).setting) < 0.1**2
    told = tuner.history["g"]
    assert told.between(LOWER, UPPER).all()
    assert all(abs(after - before) <= STEP for before, after in pairwise(told))

    with open("run.jsonl") as journal:
        assert json.loads(journal.readline())["setup"]["variables"] == {"g": knob}
    tuner.to_csv("log.csv")
    (tmp_path / "setup.toml").write_text(
        f"minimize = 'y'\nmax_step.g = {STEP}\n"
        f"variables.g = {{bounds = [{LOWER}, {UPPER}], {key} = true}}"
    )
    assert Tuner.resume("run.jsonl").ask() == read_log("log.csv", "setup.toml").ask() == tuner.ask()
    assert tuner.plots()["slices"].axes[0].get_xscale() == scale.plotted_as


def test_a_category_has_no_scale_and_a_flag_is_true_or_false(key):
    with pytest.raises(ValueError, match=f"no order.*{key!r}"):
        Tuner({"g": {"values": ["in", "out"], key: True}}, maximize="y")
    with pytest.raises(ValueError, match=f"{key!r} must be true or false"):
        Tuner({"g": {"bounds": (LOWER, UPPER), key: "yes"}}, maximize="y")


def test_a_knob_has_one_scale(key, monkeypatch):
    monkeypatch.setitem(SCALES, "other", SCALES[key])
    monkeypatch.setattr("kids_bo.tuning.task.variables.TRAITS", ("bounds", *SCALES))
    with pytest.raises(ValueError, match="can have one scale"):
        Tuner({"g": {"bounds": (LOWER, UPPER), key: True, "other": True}}, maximize="y")
