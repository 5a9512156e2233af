"""Badger itself, offscreen, with a home folder of its own."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import Forked, Process

SIMULATOR = """
from kids_bo.tuning import Simulator
S = Simulator(lambda at, p: {"f": p["size"] * (at["x0"] ** 2 + at["x1"] ** 2)}, {"size": (1, 1)})
"""


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "optics.py").write_text(SIMULATOR)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    return {"HOME": str(tmp_path), "PYTHONPATH": path, "QT_QPA_PLATFORM": "offscreen"}


def test_the_form_sets_each_option_and_the_loop_keeps_them(environment):
    script = Path(__file__).with_name("badger_operator.py")
    with Process([sys.executable, script], environment) as process:
        result = json.loads(process.hear(r"RESULT (.*)\n")[1])
    assert result["options"] == {
        "drift": "none",
        "policy": "ucb",
        "beta": 3.5,
        "seed": 7,
        "caution": 1.5,
        "start": {"x0": -0.9, "x1": -0.9},
        "max_step": {"x0": 0.1, "x1": 0.2},
        "knobs": {"x1": {"step": 0.05, "unit": "mm"}},
        "formulas": {"radius": "hypot(x0, x1)"},
    }
    assert set(result["shown"]) >= {*result["options"], "instruments", "simulator"}
    assert not set(result["shown"]) & {"started", "exact_data"}
    x0, x1, f = (np.array(result["data"][name]) for name in ("x0", "x1", "f"))
    assert (len(f), x0[0], x1[0]) == (14, 0.5, 0.5)
    assert (abs(np.diff([x0, x1])).max(axis=1) <= [0.1, 0.2 + 1e-12]).all()
    assert 20 * x1 == pytest.approx(np.round(20 * x1))
    assert f.min() < 0.05
    assert result["again"] == result["options"] | {"started": False, "exact_data": None}
    assert result["more"] == [{"wire": {"cost": 0.5}}, "optics:S", ["size"]]


def test_the_command_opens_badger_with_our_generator(environment):
    with Forked(["kids-bo", "badger"], environment) as process:
        process.hear("Fix the issue|first time launching")
    set_up = "from badger.settings import mock_settings; mock_settings()"
    with Process([sys.executable, "-c", set_up], environment) as process:
        assert process.status() == 0
    with Forked(["kids-bo", "badger", "generator"], environment) as process:
        process.hear(r"- ids\n")
        assert process.status() == 0
