"""The files that people have: logs whose clocks misbehave, workbooks, and dumps."""

import json
import warnings
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml
from openpyxl import Workbook
from typer.testing import CliRunner

from kids_bo.cli import app
from kids_bo.tuning import read_log

KNOB, SIZE = [1.0, 3, 2, 4, 5.125, 6], [0.9, 0.6, 0.7, 0.5, 0.3, 0.2]
MOMENTS = [datetime(2026, 6, 1, 23, 59) + timedelta(seconds=30 * row) for row in range(6)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("v.toml").write_text("minimize='size'\nvariables={k=[0,9]}\nmax_step={k=1}")


def log(column, heading="time", rows=range(6)):
    lines = (f"{column[row]},{KNOB[row]},{SIZE[row]}\n" for row in rows)
    Path("log.csv").write_text(f"{heading},k,size\n{''.join(lines)}", encoding="utf-8")
    return read_log("log.csv", "v.toml")


def check(tuner):
    table = tuner.history
    assert (table["k"].tolist(), table["size"].tolist()) == (KNOB, SIZE)
    assert table["time"].diff()[1:].tolist() == [30] * 5


@pytest.mark.parametrize(
    "form",
    [
        "%H:%M:%S",
        "%I:%M:%S %p",
        "%y-%m-%d %X",
        "%F %X CEST",
        "%Y%m%d%H%M%S",
        "%d %B %Y %X",
        "%a %b %d %Y %X GMT+0200 (CEST)",
        "%d%b%Y %X",
        "%FT%H%M%S",
        "%Y:%m:%d %X",
        "%Ft%Xz",
        "%X JUN %d %Y",
        "%d Sept %Y %X",
    ],
)
def test_times_across_midnight(form):
    check(log([moment.strftime(form) for moment in MOMENTS]))


@pytest.mark.parametrize("hours", [0.2, 1, 11, 12, 23, 24])
@pytest.mark.parametrize("rows", [range(6), range(5, -1, -1)])
def test_a_clock_that_was_set_back_is_refused(hours, rows):
    times = [moment - timedelta(hours=hours * (row >= 2)) for row, moment in enumerate(MOMENTS)]
    with pytest.raises(ValueError, match=r"line [45]: .* set back"):
        log(times, rows=rows)


@pytest.mark.parametrize("rows", [range(5, -1, -1), [3, 0, 5, 1, 4, 2]])
def test_rows_out_of_order_are_sorted_with_a_warning(rows):
    with pytest.warns(UserWarning, match="has the latest time"):
        check(log(MOMENTS, rows=rows))
    with pytest.warns(UserWarning, match="has the latest time"):
        read_log("log.csv", "v.toml")


def test_the_newest_first_with_tied_times_and_the_command_says_so():
    with pytest.warns(UserWarning, match="line 2 has the latest"):
        tuner = log([moment.strftime("%F %H:%M") for moment in MOMENTS], rows=range(5, -1, -1))
    assert tuner.history["k"].tolist() == KNOB
    with warnings.catch_warnings(action="default"):
        said = CliRunner().invoke(app, ["suggest", "log.csv", "v.toml"]).stderr
    assert said.startswith("Warning: 'log.csv', line 2 has the latest time")


@pytest.mark.parametrize("column", [range(6), [1.8e9 + 7 * row for row in range(6)]])
def test_an_unnamed_column_that_counts_down_is_named(column):
    with pytest.warns(UserWarning, match="'shot' counts down"):
        log(column, "shot", range(5, -1, -1))


@pytest.mark.parametrize("word", ["FAIL", "failed", "WAHR", "True"])
def test_words_for_a_failure(word):
    table = log(["", "no", word, "0", "FALSCH", "ok"], "failed").history
    assert table.index[table["failed"]].tolist() == [2]


def test_a_mark_that_is_not_understood_is_refused():
    with pytest.raises(ValueError, match="line 4: '✓' in the column 'failed'"):
        log(["", "", "✓", "", "", ""], "failed")


def test_a_readback_is_read_from_its_own_column_only():
    assert log(KNOB, "k (readback)").history["k (readback)"].tolist() == KNOB
    assert "k (readback)" not in log(KNOB, "k (planned)").history


def test_a_counter_that_starts_again_and_a_new_year():
    with pytest.raises(ValueError, match=r"line 6: .* started again"):
        log([0, 20, 40, 60, 0.5, 20.5])
    check(log([(moment + timedelta(days=213)).strftime("%b %d %X") for moment in MOMENTS]))


def rows_of(text, encoding="utf-8"):
    Path("log.csv").write_text(text, encoding=encoding)
    return read_log("log.csv", "v.toml").history["k"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "k,size\n'1,\u22120.6\n2,1",
        "Run,12\nk,size\n-,-\n1,1\n2,1",
        "k,size\nA,mm\n1,1\nk,size\nA,mm\n2,1",
        "time,k,size\n14:05,1,1\n14:06 beam lost\n########\n14:07,2,1",
    ],
)
def test_lines_that_are_no_readings_are_told_from_those_that_are(text):
    assert rows_of(text) == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "k,size\n\n~1,~0.6\n2,1",
        "time,k,size\n1,1,1\n########,####,0.25",
        "time,k,size\n1,1,1\n########,####,####",
        "time;k;size\n1;1;1\n2,2,0.25;;",
        "note,k,size\n,1,1\n#2,2,0.25 mm",
    ],
)
def test_a_spoilt_reading_is_named(text):
    with pytest.raises(ValueError, match="line 3"):
        rows_of(text)


@pytest.mark.parametrize(("note", "encoding"), [("zurück", "cp850"), ("調整、", "shift_jis")])
def test_a_note_in_another_code_page_does_no_harm(note, encoding):
    assert rows_of(f"k,size,note\n1,1,{note}\n2,1,", encoding) == [1, 2]


def workbook(*sheets):
    book = Workbook()
    book.active.append(["Notes"])
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save("log.xlsx")
    return read_log("log.xlsx", "v.toml")


ROWS = [["Time", "k", "size"], *zip(MOMENTS, KNOB, SIZE, strict=True)]


def test_a_workbook():
    check(workbook([["Late shift"], [], ROWS[0], [None, "A", "mm"], *ROWS[1:]]))
    apart = [[moment.date(), moment.time(), *rest] for moment, *rest in ROWS[1:]]
    check(workbook([["Date", *ROWS[0]], *apart]))
    assert workbook([*ROWS, [MOMENTS[-1], 1]]).history["failed"].tolist()[-2:] == [False, True]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([ROWS, ROWS], "several sheets"),
        ([[*ROWS, [MOMENTS[-1], 1, "=B2*2"]]], r"line 8: '=B2\*2'"),
        ([[["k", "size"], *[[1, 2]] * 20_300]], "over the limit"),
    ],
)
def test_an_unclear_workbook_is_refused(sheets, message):
    with pytest.raises(ValueError, match=message):
        workbook(*sheets)


def test_a_workbook_that_unpacks_to_too_much_is_refused():
    with zipfile.ZipFile("log.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 51_000_000)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_log("log.xlsx", "v.toml")


LABELS = ["8", "9", "10", "11", "12", "13"]
COLUMNS = {"k": KNOB, "size": SIZE, "loss": SIZE, "timestamp": [30.0 * row for row in range(6)]}
DATA = {name: dict(zip(LABELS, column, strict=True)) for name, column in COLUMNS.items()}
VOCS = {
    "variables": {"k": [0, 9]},
    "objectives": {"size": "MINIMIZE"},
    "constraints": {"loss": ["GREATER_THAN", 0.25]},
}
LISTED = {key: [{name: each} for name, each in part.items()] for key, part in VOCS.items()}


@pytest.mark.parametrize(("suffix", "write"), [("yaml", yaml.dump), ("json", json.dumps)])
@pytest.mark.parametrize(
    "dump",
    [
        {"vocs": VOCS, "data": DATA, "generator": {"name": "expected_improvement"}},
        {"generator": {"vocs": VOCS}, "data": json.dumps(DATA)},
        {"routine": {"config": LISTED}, "data": COLUMNS},
    ],
)
def test_dumps_of_several_ages(dump, suffix, write):
    Path(f"run.{suffix}").write_text(write(dump))
    check(tuner := read_log(f"run.{suffix}"))
    assert 4 <= tuner.recommend().setting["k"] < 6
    assert "loss" not in read_log(f"run.{suffix}", "v.toml").history


@pytest.mark.parametrize(("suffix", "write"), [("yaml", yaml.dump), ("json", json.dumps)])
def test_the_command_reports_on_a_dump(suffix, write):
    Path(f"run.{suffix}").write_text(write({"vocs": VOCS, "data": DATA}))
    assert CliRunner().invoke(app, ["report", f"run.{suffix}"]).exit_code == 0
    assert "rests on 6 readings" in Path("report.html").read_text(encoding="utf-8")


def test_a_dump_that_has_lost_its_digits_says_so():
    data = COLUMNS | {"size": [1e-9 * size for size in SIZE]}
    Path("run.json").write_text(json.dumps({"vocs": VOCS, "data": data}))
    with pytest.warns(UserWarning, match="'size' has lost most of its digits") as caught:
        read_log("run.json")
    assert caught[0].filename == __file__


def test_a_dump_keeps_xopts_limit_on_a_move_and_runs_nothing():
    text = yaml.dump({"vocs": VOCS, "data": DATA, "generator": {"max_travel_distances": [0.01]}})
    Path("run.yaml").write_text(f"{text}evaluator: !!python/object/apply:os.mkdir [made]\n")
    assert read_log("run.yaml").ask()["k"] == pytest.approx(6, abs=0.09)
    assert not Path("made").exists()


def test_steps_whose_order_yaml_has_lost_and_dates_in_milliseconds():
    vocs = VOCS | {"variables": {"z": [0, 100], "k": [0, 9]}}
    data = COLUMNS | {"z": [50] * 6, "timestamp": [1.8e12 + 30_000 * row for row in range(6)]}
    dump = {"vocs": vocs, "data": data, "generator": {"max_travel_distances": [0.01, 0.5]}}
    Path("run.json").write_text(json.dumps(dump))
    Path("run.yaml").write_text(yaml.dump(dump))
    check(tuner := read_log("run.json"))
    assert tuner._task.arguments()["max_step"] == {"z": 1, "k": 4.5}
    with pytest.warns(UserWarning, match="The least, 0.01, now holds"):
        assert read_log("run.yaml")._task.arguments()["max_step"] == {"z": 1, "k": 0.09}


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ALIASES, "aliases repeat"),
        ("data: " + "[" * 100_000, "100 levels|nesting depth"),
        ("data: {k: [1\n", "not sound YAML.*line"),
        ("data:\n k:\n" + " - 1\n" * 30_000 + "}", "limit is 20,000"),
        ("- 1", "is no dump"),
        ("", "is no dump"),
        (yaml.dump({"vocs": VOCS | {"objectives": {}}}), "0 objectives.*TOML"),
        (yaml.dump({"vocs": VOCS | {"variables": {"k": {"domain": [1]}}}}), "'k' has no lower"),
        (yaml.dump({"vocs": VOCS, "data": {"k": DATA["k"]}}), "no value for 'size'"),
        (yaml.dump({"vocs": VOCS, "data": DATA | {"size": {"9": [1]}}}), "row 9: .* not a plain"),
        (json.dumps({"data": {"k": dict.fromkeys(range(30_000), 1)}}), "limit is 20,000"),
    ],
    ids=lambda text: text[:12],
)
def test_an_unclear_dump_is_refused(text, message):
    Path("run.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_log("run.yaml")
