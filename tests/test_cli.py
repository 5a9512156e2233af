import io
import re
import subprocess
import sys
from contextlib import redirect_stderr
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kids_bo.cli import app
from kids_bo.experiments import list_problems

EXAMPLES = Path(__file__).parents[1] / "examples"
COMPARE = ["compare", "camelback-drift", "--policies=ids,ei", "--rounds=5", "--runs=2", "--seed=1"]


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def test_list_names_every_problem_and_policy():
    output = run("list").stdout
    for problem, policies in list_problems().items():
        assert f"{problem}\n" in output
        assert ", ".join(policies) in output


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_compare_shows_progress_on_a_terminal(tmp_path):
    with redirect_stderr(Terminal()) as terminal:
        app([*COMPARE, "--out", str(tmp_path)], standalone_mode=False)
    assert "10/10" in terminal.getvalue()


@pytest.mark.parametrize(
    "words",
    [
        COMPARE,
        ["reproduce", "3.1", "--rounds", 5, "--runs", 2],
        ["run", EXAMPLES / "ares.toml", "--budget", 2, "--journal", "run.jsonl", "--yes"],
    ],
    ids=lambda words: words[0],
)
def test_without_a_terminal_there_is_no_bar_and_no_control_character(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(*words)
    assert result.exit_code == 0
    assert not re.search(rb"%\||[\x00-\x09\x0b-\x1f]", result.output_bytes)


def test_compare_prints_and_writes_a_table(tmp_path):
    result = run(*COMPARE, "--out", tmp_path)
    assert result.exit_code == 0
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
    files = [EXAMPLES / f"{name}.csv" for name in ("rewards", "signals")]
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
    machine = EXAMPLES / "ares.toml"
    words = "run", machine, "--budget", 1, "--journal", tmp_path / "run.jsonl", "--yes"
    result = CliRunner(charset="ascii").invoke(app, [str(word) for word in words])
    assert result.exit_code == 0
    assert r"q1 (1/m\xb2)" in result.stdout
