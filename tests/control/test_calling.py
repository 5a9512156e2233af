"""`kids-bo run` over a Python function and a command, which cannot see the machine."""

import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import eventually
from typer.testing import CliRunner

from kids_bo import Tuner
from kids_bo.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"
TASK = """
maximize = "y"
variables = { a = [0, 1], b = [0, 1] }
start = { a = 0.1, b = 0.1 }
max_step = { a = 0.1, b = 0.1 }
[machine]
"""
PYTHON = 'link = "python"\nfunction = "rig:measure"\n'
COMMAND = f'link = "command"\ncommand = [{json.dumps(sys.executable)}, "-S", "rig.py"]\n'
# `before` and `after` are run around the move. `count` is the number of calls before this one.
RIG = """
import json, os, signal, subprocess, sys, time

def measure(setting):
    count = os.path.getsize("calls")
    with open("calls", "a") as file:
        file.write(".")
    {before}
    with open("moves", "a") as file:
        print(json.dumps(setting), file=file)
    {after}
    return {{"y": 1 - (setting["a"] - 0.6) ** 2 - (setting["b"] - 0.4) ** 2}}

if __name__ == "__main__":
    print(json.dumps(measure(json.load(sys.stdin))))
"""
INTERRUPT = "if count == 12: raise KeyboardInterrupt"


def build(link=PYTHON, task=TASK, before="", after=""):
    Path("m.toml").write_text(task + link)
    Path("rig.py").write_text(RIG.format(before=before, after=after))
    Path("calls").touch()
    Path("moves").touch()
    sys.modules.pop("rig", None)


def run(budget, *more, answers=None):
    words = ["run", "m.toml", "--budget", str(budget), *more, *["--yes"] * (answers is None)]
    return CliRunner().invoke(app, words, input=answers, catch_exceptions=False)


def moves():
    """Return the settings that the machine took, which must keep the limits."""
    lines = Path("moves").read_text().splitlines()
    points = np.array([[0.1, 0.1], *([*json.loads(line).values()] for line in lines)])
    assert (abs(np.diff(points, axis=0)) <= 0.1).all()
    assert ((points >= 0) & (points <= 1)).all()
    return [dict(zip("ab", point, strict=True)) for point in points[1:].tolist()]


def stored():
    return Tuner.resume("m.jsonl", write=False)


@pytest.mark.parametrize("link", [PYTHON, COMMAND], ids=["python", "command"])
def test_it_ends_at_the_recommendation(link):
    build(link)
    result = run(25)
    assert result.exit_code == 0
    assert moves()[-1] == stored().recommend().setting
    assert moves()[-1] == pytest.approx({"a": 0.6, "b": 0.4}, abs=0.05)
    assert stored().history[["a", "b"]].to_dict("records") == moves()
    assert "The machine is at the recommended setting." in result.stdout


def test_the_example_steers_the_beam_to_its_target():
    shutil.copy(EXAMPLES / "ares_screen.py", ".")
    text = (EXAMPLES / "ares.toml").read_text(encoding="utf-8")
    Path("m.toml").write_text(text.replace("settle = 0.2", ""), encoding="utf-8")
    assert run(25).exit_code == 0
    assert stored().history["miss"].iloc[-1] < 0.04 < 0.2 < stored().history["miss"][0]
    stored().to_csv("log.csv")
    assert CliRunner().invoke(app, ["suggest", "log.csv", "m.toml"]).exit_code == 0


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_without_a_yes_nothing_moves(answer):
    build()
    result = run(5, answers=answer)
    assert result.exit_code == 1
    assert "0 to 1" in result.stdout
    assert not moves()
    assert not Path("m.jsonl").exists()


def test_shots_are_averaged_without_those_that_failed():
    after = "return {'y': [1, None, 4][count % 3], 'y_var': 0.3, 'note': 'text'}"
    build(PYTHON + "shots = 3", after=after)
    assert run(2, "--finish", "here").exit_code == 0
    assert len(moves()) == 6
    assert stored().history[["y", "y_var", "note"]].iloc[1].tolist() == [2.5, 0.3 / 3, "text"]


def test_the_budget_counts_further_readings_under_the_limits_that_the_file_has_now():
    build()
    run(10, "--finish", "here")
    build(task=TASK.replace("max_step = { a = 0.1", "max_step = { a = 0.01"))
    assert run(5, "--finish", "here").exit_code == 0
    assert len(moves()) == len(stored().history) == 15
    assert stored().history["a"][9:].diff().abs().max() <= 0.01
    assert run(0, "--finish", "start").exit_code == 0
    assert moves()[-1] == {"a": 0.1, "b": 0.1}


@pytest.mark.parametrize("where", ["before", "after"])
@pytest.mark.parametrize(
    ("answers", "status", "end"),
    [("what\ng\n", 0, "best"), ("b\n", 0, "best"), ("back\n", 0, "start"), ("s\n", 130, None)],
)
def test_ctrl_c_offers_four_ways_on(where, answers, status, end):
    build(**{where: INTERRUPT})
    result = run(40, answers="y\n" + answers)
    assert result.exit_code == status
    ends = {"best": stored().recommend().setting, "start": {"a": 0.1, "b": 0.1}}
    assert moves()[-1] == ends[end] if end else Path("calls").stat().st_size == 13
    assert (len(stored().history) >= 40) == ("g" in answers)


def test_the_operator_can_go_back_although_the_signal_is_lost():
    build(after="if count == 14: raise KeyboardInterrupt\n    if 10 < count < 15: return None")
    assert run(40, answers="y\nback\n").exit_code == 0
    assert moves()[-1] == {"a": 0.1, "b": 0.1}


def test_the_operator_can_go_back_to_a_start_that_breaks_a_limit():
    reading = "return {'y': setting['a'] + setting['b'], 'loss': 0.3 - setting['a']}"
    build(task="constraints.loss = [-inf, 0.15]" + TASK, after=reading)
    assert "--budget 0 --finish start" in run(15, "--finish", "start").stderr
    assert moves()[-1]["a"] >= 0.15
    stored().report("report.html")
    assert "broke the limit on loss" in Path("report.html").read_text(encoding="utf-8")
    assert run(0, "--finish", "start").exit_code == 0
    assert moves()[-1] == {"a": 0.1, "b": 0.1}


def test_the_way_back_raises_no_warning_when_the_journal_is_read_again():
    build(task=TASK.replace("max_step = { a = 0.1, b = 0.1", "max_step = { a = 0.04, b = 0.04"))
    assert run(25, "--finish", "start").exit_code == 0
    assert not stored().recommend().warnings


def test_one_failure_at_first_is_no_lost_signal():
    build(before="if count == 0: raise OSError('asleep')")
    result = run(25)
    assert result.exit_code == 0
    assert "lost" not in result.output
    assert run(0, "--finish", "start").exit_code == 0
    assert moves()[-1] == {"a": 0.1, "b": 0.1}


@pytest.mark.parametrize(
    ("before", "message"),
    [("return None", "Every reading failed"), ("sys.exit(0)", "called sys.exit(0)")],
)
def test_a_function_that_gives_nothing_is_no_success(before, message):
    build(before=before)
    result = run(3, "--finish", "here")
    assert result.exit_code == 1
    assert message in result.stderr


def test_after_a_cut_the_safe_setting_is_repeated_until_a_call_goes_through():
    build(
        before="if count in (4, 5): raise OSError", after="if count == 3: raise KeyboardInterrupt"
    )
    assert run(8, "--finish", "here", answers="y\ng\n").exit_code == 0
    assert moves()[4] == moves()[2] != moves()[3]


def test_a_step_limit_that_no_longer_spans_the_failed_calls_is_refused():
    build(after="if count == 3: raise OSError")
    run(4, "--finish", "here")
    build(task=TASK.replace("max_step = { a = 0.1, b = 0.1", "max_step = { a = 0.001, b = 0.001"))
    result = run(5)
    assert (result.exit_code, len(moves())) == (2, 4)
    assert "more than a step from there" in result.stderr


def test_a_command_does_not_outlive_a_run_that_is_killed(kids_bo):
    build(COMMAND, before="if count == 2: os.kill(os.getppid(), signal.SIGKILL); time.sleep(1)")
    assert kids_bo("run", "m.toml", "--yes").status() == -9
    with pytest.raises(AssertionError):
        eventually(lambda: len(moves()) > 2, seconds=2)


def test_a_call_that_fails_before_it_moves_leads_to_no_double_step():
    build(before="if count % 3 == 2 and count < 30: raise OSError('no answer')")
    run(35, "--finish", "here")
    assert len(moves()) == 25
    assert stored().history["error"].dropna().tolist() == ["OSError: no answer"] * 10


@pytest.mark.parametrize(
    ("before", "message"),
    [
        ("sys.exit('the supply is off')", "status 1. the supply is off"),
        ("print('hello')", "must print one JSON value"),
    ],
)
def test_five_failures_in_a_row_stop_the_run(before, message):
    build(COMMAND, before=f"if count > 2: {before}")
    result = run(20)
    assert result.exit_code == 1
    assert message in result.stderr
    assert stored().history["failed"].tolist() == [False] * 3 + [True] * 5


def test_a_command_that_hangs_is_killed_with_its_children():
    late = "subprocess.Popen(['sh', '-c', 'sleep 2.5; touch late']); time.sleep(100)"
    build(COMMAND + "timeout = 1.5", before=f"if count == 3: {late}")
    result = run(20)
    assert result.exit_code == 1
    assert "hangs" in result.stderr
    assert stored().history["failed"].tolist() == [False] * 3 + [True]
    with pytest.raises(AssertionError):
        eventually(Path("late").exists, seconds=2)


def test_a_commands_arguments_meet_no_shell():
    words = ["$HOME; touch owned", "*", "a b"]
    link = COMMAND.replace('"rig.py"', f'"rig.py", {json.dumps(words)[1:-1]}')
    build(link, after="return {'y': 1, 'words': sys.argv[1:]}")
    run(1, "--finish", "here")
    assert stored().history["words"][0] == words
    assert not Path("owned").exists()


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGKILL", -9), ("SIGINT", 130)])
def test_after_a_signal_in_mid_move_the_way_back_keeps_the_steps(kids_bo, name, status):
    build(after=f"if count == 8: os.kill(os.getpid(), signal.{name}); time.sleep(100)")
    process = kids_bo("run", "m.toml", "--yes")
    if name == "SIGINT":
        process.hear("stay here")
        process.signal(signal.SIGINT)
    assert process.status() == status
    assert len(moves()) == 9
    assert process.said.count("y=") == len(stored().history) == 8
    assert run(0, "--finish", "start").exit_code == 0
    assert moves()[-1] == {"a": 0.1, "b": 0.1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[machine]\n" + PYTHON, "", "no table [machine]"),
        ('"python"', '"pyhton"', "did you mean 'python'"),
        ("link", "setle = 1\nlink", "did you mean 'settle'"),
        ("link", "settle = -1\nlink", "machine.settle"),
        ("link", "drift = 'none'\nlink", "Move it above the first table"),
        ("link", "shots = 0\nlink", "machine.shots"),
        ("link", "ready = 'OK'\nlink", "unknown name 'ready'"),
        ("rig:measure", "rig.measure", '"module:name"'),
        ("rig:measure", "rig:mesure", "no attribute 'mesure'"),
        ("rig:measure", "rag:measure", "No module named 'rag'"),
        (PYTHON, 'link = "command"\ncommand = "python rig.py"', "no shell splits it"),
        (PYTHON, 'link = "command"\ncommand = ["./rig.py"]', "not executable"),
        ("start = { a = 0.1, b = 0.1 }", "", "needs a start or a journal"),
        ("a = 0.1, b = 0.1 }\nmax", "a = 2, b = 0.1 }\nmax", "within its bounds"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_moves(old, new, message):
    build()
    Path("m.toml").write_text((TASK + PYTHON).replace(old, new))
    result = run(5)
    assert (result.exit_code, moves()) == (2, [])
    assert message in result.stderr
    assert not Path("m.jsonl").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("maximize", "minimize", "differs in maximize, minimize"),
        ("start = { a = 0.1", "start = { a = 0.2", "differs in start"),
        ("a = [0, 1]", "a = [0, 0.11]", "outside its bounds"),
    ],
)
def test_a_file_that_contradicts_the_journal_is_refused(old, new, message):
    build()
    run(12, "--finish", "here")
    journal = Path("m.jsonl").read_bytes()
    build(task=TASK.replace(old, new))
    result = run(5)
    assert message in result.stderr
    assert (result.exit_code, len(moves()), Path("m.jsonl").read_bytes()) == (2, 12, journal)


def test_a_journal_that_another_run_holds_is_refused(kids_bo):
    build(after="if count == 2: time.sleep(100)")
    kids_bo("run", "m.toml", "--yes").hear("reading 2")
    eventually(lambda: len(moves()) == 3)
    assert "Another tuner is writing" in run(5).stderr
    assert len(moves()) == 3


def test_a_simulator_is_named_in_the_file_and_its_parameters_are_reported():
    Path("optics.py").write_text(
        "def peak(at, p): return {'y': 1 - (at['a'] - p['centre'])**2 - (at['b'] - 0.4)**2}"
    )
    build(PYTHON + "[simulator]\nfunction = 'optics:peak'\nparameters.centre = [0.5, 0.2]")
    assert run(8).exit_code == run(2).exit_code == 0
    assert CliRunner().invoke(app, ["report", "m.jsonl", "--machine", "m.toml"]).exit_code == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "not passed again" not in page
    assert float(page.split("<th>centre</th><td>")[1].split()[0]) == pytest.approx(0.6, abs=0.03)
