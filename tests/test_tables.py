import math

import pandas as pd
import pytest

from kids_bo.tables import files, layout, times

CLEAN = "a,µ b,note\n0.5,1234.5,x\n-2,1e-3,y\n"


def read(tmp_path, content, names=("a", "µ b")):
    path = tmp_path / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return layout.read_table(path, names)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,\n", ",\n")),
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", " , ")),
        CLEAN.rstrip(),
        "sep=;\nShift log, 3 March\n\na;µ b\n0,5;1.234,5\n-2;0,001\n",
        'A (mm), \u039c_B [rad]\n"0,5","1\u00a0234,5"\n\u22122,1E-03\n',
        '# made by hand\n# a,µ b\n+.5,"1,234.5"\n# paused\n-2.,0.001\n',
        'note,µ b,a\n"two\nlines",1234.5,0.5\nnote,µ b,a\n,.001,-2\n',
        'note,a,µ b\n#1, a remark, with commas\n"x" ,0.5,1234.5\nmean of 3 shots,-2,1e-3\n',
        "shot,a,µ b\n#1,0.5,1234.5\n#2,-2,1e-3\n",
        "a,µ b\n1/m2,[mm]\n0.5,1234.5\n-2,1e-3\n",
        "\fShift\f\x85\u2028log\na,µ b\n0.5,1234.5\n\f\n#7,7\n-2,1e-3\n",
        "a,A,µ b\n0.5,9,1234.5\n-2,9,1e-3\n",
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    assert read(tmp_path, content).numbers(["a", "µ b"]) == {"a": [0.5, -2], "µ b": [1234.5, 1e-3]}


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        ("1.234,1", 1.234),
        ("1,234;1", 1.234),
        ("1.234;0.5", 1.234),
        ("1.234;0,5", 1234),
        ('"1,234",0.5', 1234),
        ("1.234.567;1", 1234567),
    ],
)
def test_the_file_decides_what_a_mark_means(rows, value, tmp_path):
    table = read(tmp_path, f"a{';' if ';' in rows else ','}b\n{rows}", "ab")
    assert table.numbers("ab")["a"] == [value]


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#N/A", "#DIV/0!", "-", "None", "-inf"])
def test_missing_cells(cell, tmp_path):
    assert math.isnan(read(tmp_path, f"a,b\n{cell},1", "ab").numbers("a")["a"][0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"PK\x03\x04\x14\0\0\0\x08\0\x81\x8d", "not a text file"),
        ("title\na,c\n1,2", "no column 'b'.* line 2, with 'a', 'c'"),
        ("a,b,b\n1,2,3", "2 columns are named 'b'"),
        ("a,b\n1,2\n3", "line 3: the header has 2 cells, but this row has 1"),
        ("a,b\n1,5,2,5", "line 2: the header has 2 cells, but this row has 4"),
        ("a,b\n1,2\n\n3,4 mm", "line 4: '4 mm' in the column 'b' is not a plain number"),
        ("a,b\n1_0,2", "not a plain number"),
        ('a,b\n"1,234",2', "decimal mark or a thousands"),
        ("a;b\n1,234;0.5\n0,5;1", "decimal mark or a thousands"),
        ("n,a,b\n1,2,3\nTotal,2,3", "'Total' is no reading"),
        ('a,b,note\n1,2,"3 inch\n3,4,ok\n', "quote that is not closed"),
        ("a b c\n1 2 3\n4   6", "line 3: the header has 3 cells"),
        ("note,a,b\nok,1,2\n#2 after refill,3,4", "line 3: .* a reading or a comment"),
        ("a,b\n1,2\n#####,4", "line 3: .* too narrow"),
        ('a,b,note\n1,2,x\n3,4,"\n5,6,"\n', "line 3: a quote opens here"),
        ("1,2\na,b\n3,4", "line 1: .* above the header"),
        ("n,a,b\n1,2,3\n4;5;6", "line 3: the header has 3 cells"),
        ("a,b\n10 mm,2 mm\n3,4", "line 2: '10 mm'"),
        ("n,a,b\n1,2,3\nMean,2,3\nSpread,0,0", "'Mean' is no reading"),
    ],
)
def test_what_is_unclear_is_named(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content, "ab").numbers("ab")


def seconds(tmp_path, *cells):
    table = read(tmp_path, "t;a\n" + "".join(f"{cell};1\n" for cell in cells), "ta")
    found = times.read_times(table, "t")
    return [found.seconds[row] for row in times.checked_order(table, "t", found)]


@pytest.mark.parametrize(
    "cells",
    [
        ("1800000000,5", "1800000060,5"),
        ("2026-03-01T23:59:30", "2026-03-02 00:00:30.000"),
        ("2026-03-29T01:59:30+01:00", "2026-03-29T03:00:30+02:00"),
        ("2026/03/01 23:59", "2026/03/02 00:00"),
        ("12.03.2026 23:59", "13.03.2026 00:00"),
        ("3/12/2026 11:59 PM", "3/13/2026 12:00 AM"),
        ("01/02/2026 10:00", "01/02/2026 10:01"),
        ("9:59:30", "10:00:30"),
        ("23:59", "00:00"),
        ("26-05-04 23:59", "26-05-05 00:00"),
        ("12.03.26 23:59", "13.03.26 00:00"),
        ("20260301235930", "20260302000030"),
        ("20260301T235930", "20260302T000030"),
        ("2026-10-25 02:59:30 CEST", "2026-10-25 02:00:30 CET"),
        ("2026-10-25 02:59:30 AEDT", "2026-10-25 03:00:30 AEDT"),
        ("Thu Apr 30 23:59:00 2026", "Fri May  1 00:00:00 2026"),
        ("30-Apr-2026 23:59:00", "01-May-2026 00:00:00"),
    ],
)
def test_times_a_minute_apart(cells, tmp_path):
    first, second = seconds(tmp_path, *cells)
    assert second - first == 60


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("01/02/2026 23:59", "02/02/2026 00:00"), "day or the month first"),
        (("08:00", "22:00"), "may or may not be of the next day"),
        (("14:00", "15:00", "09:00"), "line 4: .* started again"),
        (("12:59:20", "12:59:40", "1:00:00"), "line 4: .* started again"),
        (("2026-03-01 10:00", "13.03.2026 10:01"), "line 3: .* form of the rows before"),
        (("2026-03-01 10:00 CET", "2026-03-01 10:01"), "line 3: .* needs an offset"),
        (("2026-03-01 10:00 XYZ", "2026-03-01 10:01 CET"), "line 2: .* needs an offset"),
        ((0, 10, 20, 0, 10), "line 5: .* started again"),
        ((0, ""), "line 3: '' .* is no time"),
        (("2026-03-01 10:00", "noon"), "line 3: 'noon'"),
    ],
)
def test_unclear_times_are_refused(cells, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        seconds(tmp_path, *cells)


def test_a_large_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="over the limit"):
        read(tmp_path, CLEAN)


def test_text_stays_text_and_numbers_come_back_exactly(tmp_path):
    numbers = {"=A1": [-0.1 + 1e-17], "a,b": [1 / 3], "µ": [3e-12]}
    files.write_table(pd.DataFrame({**numbers, "note": ["@SUM(1)"]}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert (list(written), written["note"][0]) == (["'=A1", "a,b", "µ", "note"], "'@SUM(1)")
    assert layout.read_table(tmp_path / "out.csv", list(numbers)).numbers(numbers) == numbers
