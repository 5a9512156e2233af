"""Keeps finished runs in a folder, so that a benchmark that was stopped goes on."""

import json
from functools import partial

import numpy as np
from sizes import IS_SMOKE_TEST


def kept(file, play):
    if IS_SMOKE_TEST:  # A tiny run must never stand in for a real one, nor the other way round.
        return json.loads(json.dumps(play(), default=float))
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(play(), default=float))
    return json.loads(file.read_text())


def columns(folder, name, play, runs):
    """Return an array over the seeds for each number that `play` gives."""
    rows = [kept(folder / name / f"{seed}.json", partial(play, seed)) for seed in range(runs)]
    return np.array(rows, dtype=float).T
