import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kids_bo.cli import app
from kids_bo.experiments import list_problems


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def test_list_names_every_problem_and_policy():
    output = run("list").stdout
    for problem, policies in list_problems().items():
        assert f"{problem}\n" in output
        assert ", ".join(policies) in output


def test_compare_shows_progress_then_a_table(tmp_path):
    options = "--policies", "ids,ei", "--rounds", 5, "--runs", 2, "--seed", 1, "--out", tmp_path
    result = run("compare", "camelback-drift", *options)
    assert result.exit_code == 0
    assert "10/10" in result.stderr
    assert "standard error  ms per round" in result.stdout
    assert (tmp_path / "results.csv").read_text().startswith("policy,run,round,regret\nids,0,1,")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["camelbak-drift"], "did you mean 'camelback-drift'? Choose from: camelback, "),
        (["camelback", "--policies", "ids,UCB"], "did you mean 'ucb'? Choose from: ids, "),
        (["camelback", "--runs", "0"], "runs must be an integer"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_folder(words, message, tmp_path):
    result = run("compare", *words, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flag", "text"), [("--help", "compare"), ("--version", version("kids-bo"))]
)
def test_help_and_version_do_not_import_torch(flag, text):
    script = f"import sys, kids_bo.cli; kids_bo.cli.app([{flag!r}], standalone_mode=False)\n"
    script += "assert 'torch' not in sys.modules"
    assert text in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_classify_takes_a_name_or_two_files(tmp_path):
    files = [Path(__file__).parents[1] / f"examples/{name}.csv" for name in ("rewards", "signals")]
    result = run("classify", *files, "--plot", tmp_path / "cells.png")
    assert result.stdout.startswith(run("classify", "dynamic-pricing").stdout)
    assert "The game is hard" in result.stdout
    assert (tmp_path / "cells.png").stat().st_size
    for words, message in (
        (["branin"], "no linear or finite game"),
        (files[:1], "needs its signals"),
    ):
        assert message in run("classify", *words).stderr


@pytest.mark.parametrize(("actions", "outcomes"), [(1000, 1000), (2, 257), (201, 2)])
def test_classify_refuses_a_game_past_its_limits(actions, outcomes, tmp_path):
    rows = (
        ",".join(str((row + 2 * column) % 7) for column in range(outcomes))
        for row in range(actions)
    )
    (path := tmp_path / "game.csv").write_text("\n".join(rows))
    result = run("classify", path, path)
    assert result.exit_code == 2
    assert "200 actions" in result.stderr


def test_a_terminal_without_unicode_gets_escapes(tmp_path):
    machine = Path(__file__).parents[1] / "examples/ares.toml"
    words = "run", machine, "--budget", 1, "--journal", tmp_path / "run.jsonl", "--yes"
    result = CliRunner(charset="ascii").invoke(app, [str(word) for word in words])
    assert result.exit_code == 0
    assert r"q1 (1/m\xb2)" in result.stdout
