"""What the page says."""

import re
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from kids_bo import Tuner
from kids_bo.tuning import read_log
from kids_bo.tuning.reports import digits
from kids_bo.tuning.reports.influence import influences

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()


def words(tuner, folder):
    tuner.report(folder / "page.html")
    body = (folder / "page.html").read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(re.sub("<.*?>", " ", body).split())


@pytest.fixture
def in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.fixture(scope="module")
def tuned():
    variables = {"idle": (0, 1), "weak": (0, 1), "strong": {"bounds": (0, 1), "unit": "A"}}
    start, rng = dict.fromkeys(variables, 0.2), np.random.default_rng(0)
    tuner = Tuner(variables, minimize="y", start=start, constraints={"loss": (None, 1)})
    for shot in range(60):
        at = tuner.ask()
        y = 10 * (at["strong"] - 0.6) ** 2 + 2 * (at["weak"] - 0.6) ** 2 + 0.005 * rng.normal()
        tuner.tell(at, {"y": y, "loss": at["strong"]}, NOON + 10 * shot)
    return tuner


def test_the_verdict_comes_first_and_then_knobs_limits_and_local_times(tuned, tmp_path, in_tokyo):
    text, best = words(tuned, tmp_path), tuned.recommend().setting["strong"]
    assert text.startswith("Minimizing y A better setting was found.")
    assert f"strong (A) {best:.3f} 0.200 +{best - 0.2:.3f}" in text
    assert f"loss at most 1 {tuned.history['loss'].max():.4g} 0" in text
    assert "From 2026-03-01 21:00:00 JST to 2026-03-01 21:09:50 JST" in text
    figure = tuned.plots()["progress"]
    figure.draw_without_rendering()
    assert "21:05" in [label.get_text() for label in figure.axes[0].get_xticklabels()]


def test_the_knobs_are_ranked_by_their_true_effect(tuned):
    strong, weak, idle = influences(tuned._session, tuned.recommend())
    assert [each.name for each in (strong, weak, idle)] == ["strong", "weak", "idle"]
    assert [each.matters == "yes" for each in (strong, weak, idle)] == [True, True, False]
    assert [strong.put_back[0], weak.put_back[0]] == pytest.approx([1.6, 0.32], rel=0.2)
    assert strong.by_step[0] == pytest.approx(0.1, abs=0.04)


def test_noise_is_no_success_and_a_warning_outranks_a_gain(tmp_path):
    rng, tuner = np.random.default_rng(0), Tuner({"a": (0, 1)}, maximize="y")
    tuner.run(lambda at: rng.normal(), 15, progress=False)
    assert words(tuner, tmp_path).startswith("Maximizing y No clear gain.")
    tuner = Tuner({"a": (0, 1)}, maximize="y", start={"a": 0.1})
    tuner.run(lambda at: 1 - (at["a"] - 0.7) ** 2, 15, progress=False)
    tuner.run(lambda at: None, 4, progress=False)
    assert re.match(
        "Maximizing y Do not rely .* Warning. The signal is lost", words(tuner, tmp_path)
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2026-03-01 14:05", "2026-03-01 14:07"], "From 2026-03-01 14:05:00 to 2026-03-01 14:07"),
        (["14:05:00", "14:07:00"], "From 14:05:00 to 14:07:00."),
        (["0", "120"], "Drift: model. The last reading"),
    ],
)
def test_a_logs_times_are_shown_as_it_has_them(tmp_path, in_tokyo, cells, expected):
    (tmp_path / "log.csv").write_text("time,a,y\n{},0.1,1\n{},0.5,2\n".format(*cells))
    (tmp_path / "v.toml").write_text("maximize = 'y'\nvariables.a = [0, 1]")
    assert expected in words(read_log(tmp_path / "log.csv", tmp_path / "v.toml"), tmp_path)


@pytest.mark.parametrize(
    ("mean", "std", "expected"),
    [
        (0.276149, 0.00351, "0.2761 ± 0.0035"),
        (123456.7, 2345, "123500 ± 2300"),
        (3.14159e-9, 2.2e-11, "3.142e-09 ± 2.2e-11"),
        (-0.001, 5, "0 ± 5.0"),
        (1.5, 0, "1.5 ± 0"),
    ],
)
def test_digits_follow_the_error(mean, std, expected):
    assert digits.with_error(mean, std) == expected


def test_one_reading_gets_no_false_digits(tmp_path):
    tuner = Tuner({"a": (0, 1)}, maximize="y")
    tuner.tell({"a": 0.5}, 0.123456)
    text = words(tuner, tmp_path)
    assert "expected to read 0.1235 ." in text
    assert "rests on 1 reading," in text
    assert "±" not in text.partition("The run")[0] + str(tuner.recommend())
