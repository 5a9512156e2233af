"""The Python examples of the first release's README work as they were written."""

import re
from pathlib import Path

import pytest
import torch

from kids_bo import Tuner

PAGE = Path(__file__).with_name("released-readme.md").read_text(encoding="utf-8")
BOTORCH_LOOP, TUNING_RUN = re.findall(r"```python\n(.*?)```", PAGE, flags=re.DOTALL)


@pytest.fixture(autouse=True)
def as_a_user(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    torch.set_default_dtype(torch.float32)


def test_the_botorch_loop_suggests_a_point_near_the_optimum():
    exec(BOTORCH_LOOP, names := {})
    assert names["x"].shape == (1, 2)
    assert (names["x"] - 0.3).abs().max() < 0.3


def test_the_tuning_run_finds_the_optimum_and_journals_each_reading(capsys):
    exec(TUNING_RUN, names := {})
    best = names["best"]
    assert best.setting["q1"] == pytest.approx(19, abs=0.5)
    assert capsys.readouterr().out == f"{best.setting} {best.gain} {best.gain_std}\n"
    assert len(Tuner.resume("run.jsonl").history) == 20
