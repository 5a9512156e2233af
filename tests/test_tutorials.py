"""Each tutorial, run at its smoke size, must show what it is there to show.

Loops that refit a model amplify rounding, so every claim has a wide margin.
"""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import matplotlib.pyplot as plt
import pytest
import torch
from matplotlib.image import imread

FOLDER = Path(__file__).parents[1] / "tutorials"


@pytest.fixture
def run(request, monkeypatch, tmp_path, capsys):
    """Runs the tutorial that the test is named for, and returns its globals and its `output`."""
    monkeypatch.setenv("SMOKE_TEST", "1")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    torch.set_default_dtype(torch.float32)
    path = FOLDER / f"{request.node.name.removeprefix('test_')}.py"

    def run():
        names = runpy.run_path(str(path), run_name="__main__")
        output = capsys.readouterr().out
        assert not re.search(r"\b(nan|inf)\b", output)
        return SimpleNamespace(**names, output=output)

    yield run
    plt.close("all")


def numbers_after(words, output):
    """Returns the numbers that follow some words on their line."""
    (rest,) = re.findall(f"{re.escape(words)}(.*)", output)
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", rest)]


def is_picture(path):
    return imread(path).std() > 0


def test_every_tutorial_has_a_test():
    assert [path.name for path in FOLDER.glob("*.py") if f"test_{path.stem}" not in globals()] == []


def test_ax_client(run):
    """IDS takes over from the opening, keeps the constraint, and survives a save."""
    shown = run()
    trials = shown.client.summarize()
    assert trials["generation_node"].tolist()[-2:] == ["IDS", "IDS"]
    assert (trials["salt"] + trials["sugar"] <= 9 + 1e-4).all()
    # The true waste averages 11 over the box, and is 4.25 at its centre.
    salt, sugar = numbers_after("Ax recommends", shown.output)
    assert (salt - 2) ** 2 + (sugar - 5) ** 2 / 4 < 3


def test_camelback_drift(run):
    """The drift ruins UCB, but neither duels nor a model of the bias."""
    shown = run()
    assert shown.regrets["Two-point IDS"] < shown.regrets["UCB"] / 2
    assert shown.regrets["IDS with a modelled bias"] < shown.regrets["UCB"] / 2
    regret = shown.results.summary["regret"]
    assert regret[["ids", "ids-two-point", "ucb-bias-model"]].max() < regret["ucb"] / 2
    assert is_picture("results/camelback_drift.png")


def test_cheetah_simulator(run):
    """With the lattice as its prior, the Tuner aims in a few shots and finds the misalignments."""
    shown = run()
    misses = numbers_after("in µm: [", shown.output)
    assert min(misses) < misses[0] / 10
    offsets = shown.table.filter(regex=r"^q\d", axis="index")
    assert len(offsets) == 6
    assert (offsets["std"] < offsets["prior_std"] / 5).all()
    assert ((offsets["mean"] - offsets["true"]).abs() < offsets["prior_std"] / 5).all()
    assert "q1_x" in Path("simulator.html").read_text(encoding="utf-8")


def test_drift_gp(run):
    """A model of the drift lowers the regret of either acquisition, and finds the peak."""
    shown = run()
    (stock,) = numbers_after("stock_model_and_ucb: cumulative regret", shown.output)
    for name in "drift_model_and_ucb", "drift_model_and_ids":
        (regret,) = numbers_after(f"{name}: cumulative regret", shown.output)
        assert regret < 0.85 * stock
    assert shown.best.tolist() == pytest.approx([0.3, 0.7], abs=0.15)
    assert is_picture("drift-gp.png")


def test_dynamic_pricing(run):
    """The game is hard, and IDS beats both a greedy seller and a fixed time of exploration."""
    output = run().output
    assert "The game is hard" in output
    greedy, committed, ids = (
        numbers_after(f"{name}: regret", output)[0]
        for name in ("Greedy", "Explore, then commit", "IDS")
    )
    assert ids < 0.75 * committed
    assert committed < greedy / 2
    assert is_picture("results/cells.png")


def test_gradients_and_quadrature(run):
    """IDS leaves the lower peak, and prefers the best mean to the highest value."""
    shown = run()
    assert shown.found_peak.tolist() == pytest.approx([0.75, 0.7], abs=0.15)
    assert shown.best_design == pytest.approx(0.7, abs=0.15)
    assert is_picture("results/gradients_and_quadrature.png")


def test_laser(run):
    """IDS pays for the screen to find the spot, and then earns with the plate."""
    shown = run()
    assert 0 < len(shown.screens) < 0.75 * shown.ROUNDS
    assert shown.power(shown.acqf.greedy) > 0.85 * shown.power(shown.SPOT)
    assert is_picture("results/laser.png")


def test_own_functional(run):
    """IDS finds the peak of the truth, at 0.314, and not that of the readings, at 0.27."""
    shown = run()
    assert shown.acqf.greedy.item() == pytest.approx(0.32, abs=0.03)
    assert is_picture("results/own_functional.png")


def test_own_game(run):
    """The laboratory makes a hopeless game playable, but only for a policy that goes there."""
    shown = run()
    assert "Without a laboratory the game is hopeless\nWith one it is hard" in shown.output
    assert numbers_after("at least like", shown.output) == [8.1]
    regret = shown.results.summary["regret"]
    assert regret[["IDS", "IDS with our gain", "Asymptotic IDS"]].max() < 0.75 * regret["UCB"]


def test_pass_or_fail(run):
    """From passes alone, both policies beat chance while they tune, and end near the best."""
    output = run().output
    best, at_random = numbers_after("At best", output)
    for name in "IDS", "OFUGLB":
        while_tuning, recommended = numbers_after(f"{name} captured", output)
        assert while_tuning > at_random + 5
        assert recommended > best - 15


def test_swap_one_line(run):
    """IDS optimizes in BoTorch's loop, and weighs a point's gap against its information."""
    shown = run()
    # A random point of this function has a mean regret of 2.9.
    for name in "with_ids", "with_randomized_ids":
        (regret,) = numbers_after(f"{name}: cumulative regret", shown.output)
        assert regret / shown.ROUNDS < 2
    greedy_gap, greedy_gain = numbers_after("At the greedy point:", shown.output)
    corner_gap, corner_gain = numbers_after("At a corner:", shown.output)
    assert greedy_gap < corner_gap / 2
    assert greedy_gain < corner_gain / 2


def test_tune_cheetah(run):
    """The beam shrinks under drift and within the limit, and a second run goes on from there."""
    first = run()
    first.tuner.close()
    assert first.after < first.before / 2
    assert first.tuner.history["loss"].max() < 0.55
    assert "log_size" in Path("cheetah.html").read_text(encoding="utf-8")
    second = run()
    second.tuner.close()
    assert len(second.tuner.history) == 2 * first.BUDGET
    assert second.after < first.before / 2


def test_xopt_beamline(run):
    """The generator that the YAML file names shrinks the true beam, and can be saved."""
    output = run().output
    (start,) = numbers_after("at the start:", output)
    (recommended,) = numbers_after("at the recommendation:", output)
    assert recommended < start / 2
    assert "name: ids" in Path("results/xopt.yaml").read_text(encoding="utf-8")
    assert "log_size" in Path("results/xopt.html").read_text(encoding="utf-8")
