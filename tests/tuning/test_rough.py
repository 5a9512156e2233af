"""The advice on rough machines, at the size of a test. `benchmarks/rough.py` has more seeds."""

import numpy as np
import pytest
from simulated import played_on

from kids_bo import Tuner
from kids_bo.problems.rough import HEALTHY, ROUGH, peak
from kids_bo.tuning.model.silence import silence

WARNINGS = {"readback told": "keep missing", "sorted log": "sorted by result"}

# One reading is too few to tell an outage by, so such a run wanders until the beam is back.
LEAST_SIGNALS = {"backlash": 0.3, "outage at once": 0.5}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", ROUGH)
def test_the_advice_holds_on_a_rough_machine(kind, seed):
    machine = ROUGH[kind](seed)
    advice = played_on(machine).recommend()
    verdict = machine.verdict(advice)
    assert not verdict.bad
    assert verdict.warned or not verdict.overstated
    assert verdict.signal > LEAST_SIGNALS.get(kind, 0.8)
    assert WARNINGS.get(kind, "") in " ".join(advice.warnings)


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_machine_gets_no_warning(kind):
    machine = HEALTHY[kind](0)
    advice = played_on(machine).recommend()
    assert advice.warnings == ()
    assert machine.verdict(advice).signal > 0.85
    assert not machine.verdict(advice).overstated


def test_an_outage_is_waited_out_near_the_best_setting_and_kept_from_the_model():
    machine = peak.Outage(0, length=30)
    tuner = played_on(machine, 30)
    assert "signal is lost" in tuner.recommend().warnings[0]
    assert tuner.recommend().value > 0.4
    assert np.mean([machine.signal(x) for x in machine.visited[14:]]) > 0.35
    for _ in range(20):
        tuner.tell(*machine.read(tuner.ask()))
    assert np.flatnonzero(tuner.estimates()["silent"]).tolist() == list(machine.dark)
    assert not any("lost" in warning for warning in tuner.recommend().warnings)


def test_an_outage_of_failed_readings_blames_no_setting():
    machine = peak.Peak(3)
    tuner = Tuner(**machine.arguments)
    for shot in range(80):
        setting, reading = machine.read(tuner.ask())
        tuner.tell(setting, None if 10 <= shot < 35 else reading)
        assert shot != 30 or "signal is lost" in tuner.recommend().warnings[0]
    assert machine.verdict(tuner.recommend()).signal > 0.85


def test_an_outage_in_somebody_elses_log_is_set_aside():
    machine, rng = peak.Peak(0, knobs=2), np.random.default_rng(0)
    points = machine.centre + 0.1 * rng.normal(size=(60, 2))
    rows = [{"x0": x[0], "x1": x[1], "y": machine.reading(x)} for x in points]
    for row in rows[25:45]:
        row["y"] = 0.005 * rng.normal()
    tuner = Tuner(machine.arguments["variables"], maximize="y", data=rows)
    assert np.flatnonzero(tuner.estimates()["silent"]).tolist() == list(range(25, 45))


def test_the_first_moves_keep_the_beam():
    machines = [peak.Peak(seed, knobs=10, share=0.97) for seed in range(8)]
    for machine in machines:
        played_on(machine, 10)
    signals = np.array([[machine.signal(x) for x in machine.visited] for machine in machines])
    assert signals[:, 1].min() > 0.5
    assert signals.mean() > 0.6


def test_idle_knobs_stay_and_their_slices_are_flat():
    machine = peak.Peak(1, knobs=3, share=0.4, idle=9, shots=100)
    tuner = played_on(machine)
    assert np.median(abs(machine.verdict(tuner.recommend()).point[3:])) == 0
    spans = [np.ptp(axes.lines[0].get_ydata()) for axes in tuner.plots()["slices"].axes]
    assert min(spans[:3]) > 0.3
    assert np.median(spans[3:]) == 0


def test_a_steep_loss_is_seldom_met_and_less_so_with_caution():
    def breaks(machine, **options):
        tuner = Tuner(**machine.arguments, **options)
        for _ in range(50):
            tuner.tell(*machine.read(tuner.ask()))
            if not all(map(machine.allowed, machine.visited)):
                return True
        return False

    def broken(**options):
        return sum(breaks(peak.SteepLoss(seed), **options) for seed in range(6))

    assert broken(caution=4) <= 1
    assert broken() <= 2 < broken(caution=0)


def test_an_optimum_that_moves_gives_no_gain_without_a_reading_at_the_reference():
    machine = peak.Peak(0, knobs=3, share=0.95, step=0.1)
    tuner, slide = Tuner(**machine.arguments), 0.002 * np.array([1, -1, 1])
    for _ in range(100):
        machine.centre = machine.centre + slide
        tuner.tell(*machine.read(tuner.ask()))
    verdict = machine.verdict(tuner.recommend())
    assert verdict.warned or not verdict.overstated


@pytest.mark.parametrize(
    ("first", "noise", "drift"), [(12, 0.08, "model"), (16, 0.005, "paired"), (0, 0.005, "model")]
)
def test_a_beam_that_never_returns_is_reported(first, noise, drift):
    machine = peak.Outage(1, length=40, first=first, noise=noise)
    advice = played_on(machine, first + 35, drift=drift).recommend()
    assert any("signal is lost" in warning for warning in advice.warnings)
    assert not machine.verdict(advice).bad


@pytest.mark.parametrize("rounds", [False, True])
def test_a_log_that_is_nearly_sorted_is_named(rounds):
    machine = ROUGH["sorted log"](0)
    rows = machine.arguments["data"]
    if rounds:
        rows.sort(key=lambda row: (round(row["y"], 2), row["x0"]))
    else:
        rows.insert(0, rows.pop(30))
    advice = played_on(machine).recommend()
    assert "sorted by result" in advice.warnings[0]
    assert machine.verdict(advice).signal > 0.8


def test_an_error_code_that_looks_like_the_best_reading_is_named():
    tuner = Tuner({"a": (0, 1)}, minimize="size", drift="none")
    for a in 0.1, 0.8, 0.3, 0.5, 0.9, 0.2, 0.4:
        tuner.tell({"a": a}, 2 - a if a < 0.7 else -1)
    assert "very same best reading" in " ".join(tuner.recommend().warnings)


def test_a_supply_that_was_stuck_from_the_start_is_named():
    machine = peak.Peak(0, knobs=3)
    tuner, stuck = Tuner(**machine.arguments), {"x0": machine.start[0]}
    for _ in range(35):
        setting = tuner.ask()
        tuner.tell(setting, machine.read(setting | stuck)[1], readback=setting | stuck)
    assert "readback of 'x0' does not" in " ".join(tuner.recommend().warnings)


def test_a_swing_of_the_drift_is_no_silence():
    """The readings sink by steps and level off, and then a probe reads lower still."""
    X = np.random.default_rng(0).random((14, 2))
    X[11] = X[6]
    y = np.array([1.7, 1.8, 1.3, 1.7, 1.8, 1.85, 1.8, 1.7, 1.3, 1.2, 1.22, 1.23, -1.5, 1.1])
    assert not silence(X, y).proven.any()
    assert silence(X[:12], y[:12]).proven[8:].all()


def test_the_noise_of_a_reading_that_has_settled_is_no_silence():
    rng = np.random.default_rng(0)
    X = np.r_[np.linspace(0, 1, 6), np.ones(34)][:, None]
    noisy = 0.2 - 0.1 * X[:, 0] + 0.003 * rng.normal(size=(300, len(X)))
    assert sum(silence(X, y, steered=True).proven.any() for y in noisy) <= 1
