import sys
from contextlib import ExitStack

import pytest
from processes import KIDS_BO, Process


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


@pytest.fixture
def kids_bo():
    with ExitStack() as stack:
        yield lambda *words, env=(): stack.enter_context(Process([*KIDS_BO, *words], env))
