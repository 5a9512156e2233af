"""What `kids-bo run` says to the operator, and asks."""

import sys

import pandas as pd

from kids_bo.control.interrupts import Terminated
from kids_bo.control.logbook import Logbook
from kids_bo.tuning.reports.digits import counted, span
from kids_bo.tuning.task.space import Setting, Space

GO_ON = "on"
QUESTION = "[g] go on, [b] go to the best, [r] go back to the start, or [s] stay here? "
ANSWERS = {
    GO_ON: ("g", "go", "go on", "on", "c", "continue"),
    "best": ("b", "best", "go to the best"),
    "start": ("r", "back", "go back", "start"),
    "here": ("s", "stay", "here", "q", "quit"),
}
# For each finish, the end of the sentence "It takes 100 readings, and then ...".
ENDS = {
    "best": "some more to check the best against the start, and stays at the best",
    "start": "goes back to the start",
    "here": "stays where it is",
}


def show(text: str) -> None:
    """Print a result or a step of the run."""
    print(text, flush=True)


def say(text: str) -> None:
    """Print a warning or a reason, on standard error."""
    print(text, file=sys.stderr, flush=True)


def plan(logbook: Logbook, here: Setting | None, is_seen: bool, budget: int, finish: str) -> str:
    """Return what the run is about to do, for the operator to agree to."""
    task = logbook.task
    start = logbook.start_from(here)
    sense = "maximize" if task.sign > 0 else "minimize"
    lines = [f"To {sense} {task.objective}, this will move:"]
    lines.append(_knob_table(task.space, here, start, is_seen))
    for name, ends in task.limits.items():
        keeps = "keeps" if name in task.exact.limits else "aims to keep"
        lines.append(f"It {keeps} {name} {span(ends)}.")
    lines.append(f"It takes {counted(budget, 'reading')}, and then {ENDS[finish]}.")
    state = "is new" if logbook.is_new else f"has {len(logbook.readings)} so far"
    lines.append(f"The journal '{logbook.journal}' {state}.")
    if logbook.is_new and here and task.start not in (None, here):
        lines.append("The live setpoints differ from the file's start, and take its place.")
    if logbook.is_new and start != here:
        lines.append("A knob is off its grid, so going back leads to the nearest value on it.")
    return "\n".join(lines)


def _knob_table(space: Space, here: Setting | None, start: Setting | None, is_seen: bool) -> str:
    knobs = space.variables
    columns = {}
    if here:
        columns["Now" if is_seen else "Taken to be at"] = [_spelt(here[name]) for name in knobs]
    if start and start != here:
        columns["Start"] = [_spelt(start[name]) for name in knobs]
    columns["Within"] = [_range(space, name) for name in knobs]
    columns["Largest step"] = [f"{k.max_step:g}".replace("inf", "any") for k in knobs.values()]
    return pd.DataFrame(columns, index=[knob.label for knob in knobs.values()]).to_string()


def _range(space: Space, name: str) -> str:
    knob = space.variables[name]
    if name in space.numeric:
        return f"{knob.lower:g} to {knob.upper:g}"
    return ", ".join(knob.stored["values"])


def _spelt(value: object) -> str:
    return value if isinstance(value, str) else f"{value:.6g}"


def agrees() -> bool:
    return _answer("Begin? [y/N] ") in ("y", "yes")


def choice() -> str:
    """Return `GO_ON` or a finish. Without an answer, the machine stays."""
    while (answer := _answer(QUESTION)) is not None:
        for meaning, words in ANSWERS.items():
            if answer in words:
                return meaning
    return "here"


def _answer(question: str) -> str | None:
    """Return what the operator types, or `None` on Ctrl-C or at the end of the input."""
    print(question, end="", flush=True)
    try:
        return input().strip().lower()
    except Terminated:
        raise
    except (EOFError, KeyboardInterrupt):
        print()
        return None
