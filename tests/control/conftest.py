import sys
from contextlib import ExitStack

import pytest
from processes import KIDS_BO, Forked, Process


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


@pytest.fixture
def kids_bo():
    """Start the command. With `fresh`, a new interpreter starts and ends as an operator's does."""
    with ExitStack() as stack:

        def start(*words, env=(), fresh=False):
            kind, program = (Process, KIDS_BO) if fresh else (Forked, ["kids-bo"])
            return stack.enter_context(kind([*program, *words], env))

        yield start
