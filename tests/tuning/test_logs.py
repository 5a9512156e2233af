"""Logs in and out: `kids-bo suggest`, `kids-bo report`, plots and exported tables."""

import io
import json
import re
import tomllib
import warnings
from pathlib import Path

import pandas as pd
import pytest
from simulated import play, played, reading, tuner
from typer.testing import CliRunner

from kids_bo import Tuner
from kids_bo.cli import app
from kids_bo.tuning import read_log

LOG, TOML = (Path(__file__).parents[2] / "examples" / name for name in ("log.csv", "magnets.toml"))
OUT_OF_ORDER = "has the latest time, though it is not the last row"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def expected():
    result = Tuner(**tomllib.loads(TOML.read_text()))
    for row in pd.read_csv(LOG, parse_dates=["time"]).to_dict("records"):
        result.tell({name: row.pop(name) for name in ("q1", "q2", "steerer")}, row, row["time"])
    return result.ask()


def test_suggest_prints_what_a_tuner_would_ask(expected):
    assert json.loads(command("suggest", LOG, TOML, "--json").stdout) == pytest.approx(expected)
    assert tomllib.loads(command("suggest", LOG, TOML).stdout) == pytest.approx(expected)


def test_a_messy_log_with_the_newest_row_first_gives_the_same(expected):
    table = pd.read_csv(LOG)[::-1].rename(columns=str.upper).assign(Operator="Zoë")
    text = "Night shift\n\n" + table.to_csv(sep=";", decimal=",", index=False) + ";;;;;;Done\n"
    Path("messy.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    with pytest.warns(UserWarning, match=OUT_OF_ORDER):
        result = read_log("messy.csv", TOML)
    assert result.ask() == pytest.approx(expected)


def test_a_date_column_orders_the_times_and_a_failed_column_counts():
    rows = "2026-03-02,09:00,3,3,\n2026-03-01,14:00,1,5,no\n2026-03-01,15:00,2,4,TRUE\n"
    Path("log.csv").write_text(f"Date,Time,a,y,Failed\n{rows}")
    Path("v.toml").write_text("maximize='y'\nvariables={a=[0,5]}")
    with pytest.warns(UserWarning, match=OUT_OF_ORDER):
        table = read_log("log.csv", "v.toml").history
    assert (table["a"].tolist(), table["failed"].tolist()) == ([1, 2, 3], [False, True, False])


def test_a_log_of_only_a_header_gives_the_start():
    Path("new.csv").write_text("q1,q2,steerer,size,loss\n")
    assert read_log("new.csv", TOML).ask() == tomllib.loads(TOML.read_text())["start"]
    assert command("report", "new.csv", TOML).exit_code == 0
    assert "no readings yet" in Path("report.html").read_text()


@pytest.mark.parametrize("drift", ["model", "paired"])
def test_an_exported_table_and_a_live_journal_give_the_tuner_s_suggestion(drift):
    live = played(9, lambda s, k: None if k == 3 else reading(s, k), journal="run", drift=drift)
    live.to_csv("log.csv")
    Path("v.toml").write_text(f"maximize='y'\ndrift='{drift}'\nvariables={{a=[0,1],b=[0,1]}}")
    assert read_log("log.csv", "v.toml").ask() == live.ask()
    assert json.loads(command("suggest", "run", "--json").stdout) == live.ask()
    assert command("report", "run", "--out", "page.html").stdout == "Wrote page.html\n"
    play(live, 1)


@pytest.mark.parametrize(
    ("log", "toml", "message"),
    [
        ("a,y\n1,2", "minimise='y'", "did you mean 'minimize'"),
        ("a,y\n1,2", "minimize=y", "not valid TOML.*line 1"),
        ("a,y\n1,2", "minimize='y'\ntime='clock'", "no column 'clock'"),
        ("a,y\n1,2", "", "'v.toml': Exactly one of"),
        ("a,y\n1,2\n,3", "minimize='y'", "'log.csv', line 3: 'a' in the setting must be finite"),
        ("a,y,time\n1,2,0\n1,3,", "minimize='y'", "line 3: '' .* is no time"),
        ("a,y,y_var\n1,2,-1", "minimize='y'", "line 2: The variance 'y_var'"),
        ("a,y\n" + "1,2\n" * 20_001, "minimize='y'", "limit is 20,000 readings"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_files_give_one_line(log, toml, message):
    Path("log.csv").write_text(log)
    Path("v.toml").write_text(f"{toml}\n[variables]\na = [0, 1]")
    result = command("suggest", "log.csv", "v.toml")
    assert result.exit_code == 2
    assert re.fullmatch(f"Error: .*{message}.*\n", result.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["suggest", "none.csv", TOML], "Cannot read 'none.csv'"),
        (["suggest", "log.csv"], "needs a TOML file"),
        (["report", "log.csv", TOML, "--out", "log.csv"], "would overwrite"),
        (["report", "log.csv", TOML, "--out", "no/page.html"], "Cannot write"),
    ],
)
def test_bad_arguments_give_one_line(arguments, message):
    Path("log.csv").write_text(text := "q1,q2,steerer,size,loss\n")
    assert message in command(*arguments).stderr
    assert Path("log.csv").read_text() == text


def test_the_report_is_whole_and_names_stay_text():
    names = ["=A1", "a,b", r"$\x$", "µ", "<script>"]
    result = Tuner(dict.fromkeys(names, (0, 1)), minimize="$y_$<b>", constraints={"<i>": (0, 1)})
    for count in range(6):
        result.tell(result.ask(), {"$y_$<b>": count % 4 or None, "<i>": 0.5, "note": "<u>"})
    result.report("page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert not re.search("<(script|b|i|u)>|://|href=", page)
    assert page.count('src="data:image/png;base64,') == page.count("src=") == 14
    assert all(text in page for text in ("&lt;script&gt;", "µ", "&lt;u&gt;"))
    assert [axes.get_xlabel() for axes in result.plots()["slices"].axes] == names


def test_the_plots_show_the_objective_in_its_own_units():
    def size(setting, count):
        return 1e-6 * (3 - reading(setting, count, drift=0.3))

    result = tuner(maximize=None, minimize="size")
    play(result, 40, size)
    figures, best = result.plots(), result.recommend().setting
    values, change = figures["slices"].axes[0].lines[0].get_data()
    truth = 4e-6 * ((values - 0.7) ** 2 - (best["a"] - 0.7) ** 2)
    near = abs(values - 0.7) < 0.3
    assert change[near] == pytest.approx(truth[near], abs=0.1e-6)
    assert figures["drift"].axes[0].lines[0].get_ydata() == pytest.approx(result.history["size"])
    corrected = figures["progress"].axes[0].lines[0].get_ydata()
    assert corrected.min() == pytest.approx(3e-6, abs=0.3e-6)
    figures["drift"].savefig(io.BytesIO())


@pytest.mark.parametrize("heading", ["Date/Time", "Time stamp", "Date", "Zeit"])
def test_times_are_never_passed_over_in_silence(heading):
    Path("log.csv").write_text(f"{heading},a,y\n14.03.2026 23:55,2,4\n14.03.2026 23:50,1,5\n")

    def order(line=""):
        Path("v.toml").write_text(f"{line}\nmaximize='y'\nvariables={{a=[0,5]}}")
        return read_log("log.csv", "v.toml").history["a"].tolist()

    assert order("time=false") == [2, 1]
    with pytest.warns(UserWarning, match=OUT_OF_ORDER):
        assert order(f"time='{heading}'") == [1, 2]
    if "Time" in heading:
        with pytest.warns(UserWarning, match=OUT_OF_ORDER):
            assert order() == [1, 2]
        with warnings.catch_warnings(action="default"):
            said = command("suggest", "log.csv", "v.toml").stderr
        assert "2 readings with times, 0 failed; the machine is at {'a': 2.0}" in said
    else:
        with pytest.raises(ValueError, match=f"(?i)'{heading}' seems to hold times"):
            order()


def test_read_log_takes_only_files():
    with pytest.raises(ValueError, match="setup must name a file"):
        read_log(LOG, {"q1": (0, 30)})
