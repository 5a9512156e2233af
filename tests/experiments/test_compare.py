import io
import os
import sys

import pandas as pd
import pytest
import torch
from botorch.test_functions import Levy
from matplotlib.figure import Figure
from matplotlib.image import imread

from kids_bo.experiments import compare, list_problems
from kids_bo.experiments.running.loop import play
from kids_bo.problems.base import Problem


def quick(problem="camelback-drift", policies="ids,ucb", **options):
    return compare(problem, policies, **{"rounds": 12, "runs": 3, "progress": False, **options})


def test_the_loop_passes_contexts_and_sums_regret():
    class Counting(Problem):
        round = 1

        def context(self):
            return (torch.full((self.runs,), self.round),)

        def regret(self, actions):
            return actions

        def observe(self, actions):
            self.round += 1
            return -actions

    class Echo:
        def ask(self, context):
            return context

        def tell(self, actions, observations):
            assert torch.equal(observations, -actions)

    trace = play(Counting(2, 0), Echo(), 5000)
    assert (trace.rounds[0], trace.rounds[-1]) == (1, 5000)
    assert len(trace.rounds) <= 250
    assert trace.regret.tolist() == [[t * (t + 1) / 2 for t in trace.rounds]] * 2


@pytest.mark.parametrize(
    ("is_terminal", "progress", "is_shown"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_progress_is_shown_only_on_a_terminal(is_terminal, progress, is_shown, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    quick("end-of-optimism", progress=progress)
    assert "24/24" in stream.getvalue() if is_shown else stream.getvalue() == ""


def test_files_and_summary(tmp_path):
    results = quick(out=tmp_path / "new" / "folder")
    folder = tmp_path / "new" / "folder"
    table = pd.read_csv(folder / "results.csv")
    assert sorted(os.listdir(folder)) == ["regret.png", "results.csv"]
    assert list(table) == ["policy", "run", "round", "regret"]
    assert len(table) == 2 * 3 * 12
    final = table.query("policy == 'ucb' and round == 12")["regret"].to_numpy()
    assert results.summary.loc["ucb", "regret"] == pytest.approx(final.mean())
    assert results.summary.loc["ucb", "standard_error"] == pytest.approx(final.std(ddof=1) / 3**0.5)
    assert imread(folder / "regret.png").std() > 0
    (axes,) = results.plot().axes
    assert axes.lines[1].get_ydata()[-1] == pytest.approx(final.mean())
    assert len(axes.collections) == 2


@pytest.mark.parametrize(("problem", "rounds"), [("camelback-calibration", 30), ("branin", 6)])
def test_a_seed_fixes_a_policy_whatever_else_is_listed(problem, rounds):
    def regret(policies, seed):
        table = quick(problem, policies, rounds=rounds, runs=2, seed=seed).regret
        return table.query("policy == 'ids'")["regret"].tolist()

    assert regret(["ids"], 1) == regret("ei, ucb, ids", 1) != regret("ids", 2)


def test_ids_withstands_the_drift_that_breaks_ucb_and_ei():
    regret = quick(policies="ids,ids-two-point,ucb,ei", rounds=400).summary["regret"]
    assert regret[["ids", "ids-two-point"]].max() < regret[["ucb", "ei"]].min() / 4


def test_any_test_function_can_be_played():
    results = quick(Levy(1, noise_std=0.1), None, rounds=5, runs=1)
    assert list(results.summary.index) == list_problems()["branin"] == ["ids", "ucb", "ei"]
    assert "Levy" in str(results)
    assert "nan" not in str(results).lower()


def test_a_failed_save_keeps_the_old_results(tmp_path, monkeypatch):
    def full_disk(*args, **options):
        raise OSError(28, "No space left on device")

    quick(out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(Figure, "savefig", full_disk)
    with pytest.raises(ValueError, match="No space left"):
        quick(out=tmp_path, seed=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_a_bad_folder_fails_before_the_run(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "results.csv").mkdir()
    for out in tmp_path / "file", tmp_path / "file" / "below", tmp_path:
        with pytest.raises(ValueError, match="out must be a folder that can be written"):
            quick(rounds=10**8, out=out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"problem": len}, "problem must be a name, a Problem or"),
        ({"policies": ","}, "policies is empty"),
        ({"rounds": 0}, "rounds must be an integer from 1"),
        ({"runs": 10**6}, "runs must be an integer from 1 to 10000"),
        ({"seed": -1}, "seed must be an integer"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        quick(**arguments)
