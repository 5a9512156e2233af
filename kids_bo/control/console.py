"""What `kids-bo run` says to the operator, and asks."""

import sys
from collections.abc import Iterator

import pandas as pd

from kids_bo.control.books import Books
from kids_bo.control.interrupts import Terminated
from kids_bo.tuning.reports.digits import counted, span
from kids_bo.tuning.task.space import Setting

GO_ON = "on"
QUESTION = "[g] go on, [b] go to the best, [r] go back to the start, or [s] stay here? "
ANSWERS = {
    GO_ON: ("g", "go", "go on", "on", "c", "continue"),
    "best": ("b", "best", "go to the best"),
    "start": ("r", "back", "go back", "start"),
    "here": ("s", "stay", "here", "q", "quit"),
}
ENDS = {
    "best": "some more to check the best against the start, and stays at the best",
    "start": "goes back to the start",
    "here": "stays where it is",
}


def show(text: str) -> None:
    print(text, flush=True)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def plan(books: Books, here: Setting | None, is_seen: bool, budget: int, finish: str) -> str:
    task, count = books.task, len(books.readings)
    start = here and task.space.clipped(here) if books.is_new else books.start
    table = pd.DataFrame(_knobs(books, here, start, is_seen)).set_index("Knob")
    table = table.dropna(axis="columns", how="all").fillna("").rename_axis(None)
    lines = [
        f"To {'maximize' if task.sign > 0 else 'minimize'} {task.objective}, this will move:",
        table.to_string(),
        *(
            f"It {'keeps' if name in task.exact.limits else 'aims to keep'} {name} {span(ends)}."
            for name, ends in task.limits.items()
        ),
        f"It takes {counted(budget, 'reading')}, and then {ENDS[finish]}.",
        f"The journal '{books.journal}' " + ("is new." if books.is_new else f"has {count} so far."),
    ]
    if books.is_new and here and task.start not in (None, here):
        lines.append("The live setpoints differ from the file's start, and take its place.")
    if books.is_new and start != here:
        lines.append("A knob is off its grid, so going back leads to the nearest value on it.")
    return "\n".join(lines)


def _knobs(
    books: Books, here: Setting | None, start: Setting | None, is_seen: bool
) -> Iterator[dict[str, str | None]]:
    for name, knob in books.task.space.variables.items():
        now, first = (each and each[name] for each in (here, start))
        is_number = name in books.task.space.numeric
        yield {
            "Knob": knob.label,
            "Now" if is_seen else "Taken to be at": _spelt(now),
            "Start": None if start == here else _spelt(first),
            "Within": f"{knob.lower:g} to {knob.upper:g}"
            if is_number
            else ", ".join(knob.stored["values"]),
            "Largest step": f"{knob.max_step:g}".replace("inf", "any"),
        }


def _spelt(value: object) -> str | None:
    return None if value is None else value if isinstance(value, str) else f"{value:.6g}"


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
    print(question, end="", flush=True)
    try:
        return input().strip().lower()
    except Terminated:
        raise
    except (EOFError, KeyboardInterrupt):
        print()
        return None
