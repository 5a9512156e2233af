import numpy as np
import pandas as pd
import pytest

from kids_bo import Tuner

BOX = {"a": (0, 1), "b": (0, 1)}
SET_UPS = {
    "plain": {},
    "from a start": {"start": {"a": 0.4, "b": 0.4}},
    "limited": {"constraints": {"loss": (None, 1)}},
    "moving": {"drift": "moving"},
    "formula": {"maximize": "near", "formulas": {"near": "-abs(y)"}},
    "instruments": {"instruments": {"monitor": {"biased": True}, "wire": {"cost": 0.1}}},
}


def read(at):
    return {"y": -((at["a"] - 0.7) ** 2) - (at["b"] - 0.3) ** 2, "loss": at["a"]}


@pytest.mark.parametrize("options", SET_UPS.values(), ids=SET_UPS)
def test_batches_are_distinct_keep_the_steps_and_find_the_optimum(options):
    tuner = Tuner(BOX, max_step={"a": 0.2}, **{"maximize": "y"} | options)
    for _ in range(9):
        batch = tuner.ask(4)
        assert len({(each["a"], each["b"]) for each in batch}) == 4
        for setting in batch:
            tuner.tell(setting, read(setting))
    assert tuner.history["a"].diff().abs().max() <= 0.2
    advice = tuner.recommend()
    assert read(advice.setting)["y"] > -0.01
    assert not advice.warnings


@pytest.mark.parametrize("told", [0, 1, 8])
def test_a_batch_is_what_asking_in_turn_with_the_pending_ones_gives(told):
    tuner = Tuner(BOX, maximize="y")
    tuner.run(read, told, progress=False)
    first, batch = tuner.ask(), tuner.ask(4)
    assert [tuner.ask(pending=batch[:count]) for count in range(4)] == batch
    assert tuner.ask(2, pending=pd.DataFrame(batch[:2])) == batch[2:]
    assert tuner.ask() == first == batch[0]
    assert tuner.ask(0) == []


@pytest.mark.parametrize("told", [0, 5])
def test_a_small_grid_is_used_up_before_a_setting_repeats(told):
    tuner = Tuner({"n": {"values": [1, 2, 3]}, "c": {"values": ["x", "y"]}}, maximize="y")
    tuner.run(lambda at: at["n"], told, progress=False)
    assert len({tuple(each.values()) for each in tuner.ask(8)[:6]}) == 6


def test_results_that_come_late_and_out_of_order_raise_no_warning():
    tuner, rng = Tuner(BOX, maximize="y", drift="none"), np.random.default_rng(0)
    running = tuner.ask(4)
    for _ in range(30):
        tuner.tell(done := running.pop(rng.integers(4)), read(done))
        running.append(tuner.ask(pending=running))
    assert not tuner.recommend().warnings
    assert read(tuner.recommend().setting)["y"] > -0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": -1}, "count must be an integer"),
        ({"count": 2.0}, "count must be an integer"),
        ({"count": 201}, "0 to 200"),
        ({"pending": {"a": 0, "b": 0}}, "Put it in a list"),
        ({"pending": [{"a": 0}]}, "pending setting has no value for 'b'"),
    ],
)
def test_bad_requests_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Tuner(BOX, maximize="y").ask(**arguments)
