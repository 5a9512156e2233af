"""Parses a dump within limits on its size, and reads its parts however a release spelt them.

Nothing that a dump names is imported or run: tags are ignored, and all values stay text.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kids_bo import checks
from kids_bo.tables.files import File, read_text
from kids_bo.tables.layout import MAX_ROWS
from kids_bo.tables.workbooks import plain_text

SUFFIXES = (".yaml", ".yml", ".json")
# These three keep a damaged file from taking all memory or time.
MAX_BYTES = 20_000_000
MAX_DEPTH = 100
MAX_REPEATED = 1_000_000
# A key that is a whole number, as the label of a row is.
ROW_LABEL = re.compile(r"""(?<![\d.])(\d++)["']?:""")
# So many of those may be something else, such as the hour in a time of day.
FALSE_LABELS = 100
# A column lies within two mappings: the dump, and its `data`.
COLUMN_DEPTH = 2
# How YAML spells a value that is missing or not finite.
NOTHING = re.compile(r"null|~|[+-]?\.(nan|inf)", re.IGNORECASE)
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Dump(NamedTuple):
    path: File
    generator: dict[str, Any]
    vocs: dict[str, Any]  # Xopt's name for the variables, objectives, constraints and statics.
    data: Any


def is_dump(path: File) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def is_json(path: File) -> bool:
    return Path(path).suffix.lower() == ".json"


def load(path: File) -> Dump:
    content = _parsed(path)
    if not isinstance(content, dict) or not {"data", "vocs", "generator"} & content.keys():
        raise checks.InputError(
            f"'{path}' is no dump of Xopt or Badger, which has 'vocs' and 'data'. Name one, or a "
            "CSV log."
        )
    generator = as_mapping(content.get("generator"))
    routine = as_mapping(content.get("routine"))
    vocs = (
        as_mapping(content.get("vocs"))
        or as_mapping(generator.get("vocs"))
        or as_mapping(routine.get("config"))
    )
    return Dump(path, generator, vocs, content.get("data"))


def as_mapping(value: Any) -> dict[str, Any]:
    """Return a mapping, which a dump may also hold as JSON text or as a list of single entries."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list) and all(isinstance(each, dict) and len(each) == 1 for each in value):
        return {name: each for entry in value for name, each in entry.items()}
    return value if isinstance(value, dict) else {}


def as_cell(value: Any) -> str:
    """Return a value as the text of a table's cell, which is empty if the value is missing."""
    if isinstance(value, dict | list):
        return "[...]"
    text = plain_text(value)
    return "" if NOTHING.fullmatch(text) else text


def check_rows(path: File, count: int) -> None:
    if count > MAX_ROWS:
        raise checks.InputError(
            f"'{path}': the limit is {MAX_ROWS:,} readings, but there are more. Keep only the "
            "rows you need."
        )


def _parsed(path: File) -> Any:
    text = read_text(path, MAX_BYTES)
    _check_labels(path, text)
    try:
        if is_json(path):
            return json.loads(text)
        _check_growth(path, text)
        return yaml.load(text, LOADER)
    except checks.InputError:
        raise
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        problem = " ".join(str(error).split())
        raise checks.InputError(
            f"'{path}' is not sound YAML or JSON: {problem:.300}. Correct that line."
        ) from error


def _check_labels(path: File, text: str) -> None:
    """Refuse a run that is too long by the count of its row labels, since parsing it is slow."""
    labels = set()
    for match in ROW_LABEL.finditer(text):
        labels.add(match[1])
        check_rows(path, len(labels) - FALSE_LABELS)


def _check_growth(path: File, text: str) -> None:
    """Refuse YAML that nests without end, or whose aliases multiply, before any of it is built."""
    total = 0  # The parser's events so far, with each alias counted as what it stands for.
    repeated = 0  # Those of them that aliases stand for.
    sizes: dict[str | None, int] = {}  # The events within each anchor's collection.
    opened: list[tuple[str | None, int]] = []  # Each open collection's anchor, and `total` there.
    # A column may be a plain list, which has no labels to count beforehand.
    in_column, cells = False, 0
    for event in yaml.parse(text, LOADER):
        total += 1
        if not isinstance(event, yaml.ScalarEvent):
            in_column = isinstance(event, yaml.SequenceStartEvent) and len(opened) == COLUMN_DEPTH
            cells = 0
        elif in_column:
            cells += 1
            check_rows(path, cells)

        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 0)
            total += size
            repeated += size
        if len(opened) > MAX_DEPTH or repeated > MAX_REPEATED:
            line = 1 + (event.start_mark.line if event.start_mark else 0)
            raise checks.InputError(
                f"'{path}', line {line}: the limit is {MAX_DEPTH} levels, and {MAX_REPEATED:,} "
                "values that aliases repeat. Dump the run again."
            )
