"""The YAML and JSON files in which Xopt and Badger keep a run, read as plain data.

Nothing that a dump names is imported or run: tags are ignored, and all values stay text.
"""

import json
import math
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from kids_bo import checks
from kids_bo.tables.cells import Table
from kids_bo.tables.files import File, read_text
from kids_bo.tables.layout import MAX_ROWS
from kids_bo.tables.workbooks import plain_text
from kids_bo.tuning.task.scales import SCALES

SUFFIXES = (".yaml", ".yml", ".json")
MAX_BYTES, MAX_DEPTH, MAX_REPEATED = 20_000_000, 100, 1_000_000
ROW_LABEL = re.compile(r"""(?<![\d.])(\d++)["']?:""")
NOTHING = re.compile(r"null|~|[+-]?\.(nan|inf)", re.IGNORECASE)
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# Xopt writes ten decimal places, so smaller numbers than this have hardly any digits left.
TINY = 1e-8


def is_dump(path: File) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


class Dump:
    def __init__(self, path: File) -> None:
        self._path, content = path, _load(path)
        if not isinstance(content, dict) or not {"data", "vocs", "generator"} & content.keys():
            raise checks.InputError(
                f"'{path}' is no dump of Xopt or Badger, which has 'vocs' and 'data'. Name one, "
                "or a CSV log."
            )
        self._content, self._generator = content, _mapping(content.get("generator"))
        routine = _mapping(content.get("routine"))
        places = content.get("vocs"), self._generator.get("vocs"), routine.get("config")
        self._vocs = next(filter(None, map(_mapping, places)), {})

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of `Tuner` that the dump holds."""
        variables, objectives, constraints = (
            _mapping(self._vocs.get(key)) for key in ("variables", "objectives", "constraints")
        )
        try:
            if len(objectives) != 1:
                raise ValueError(f"it has {len(objectives)} objectives, and not one")
            ((objective, sense),) = objectives.items()
            context = [name for name, each in variables.items() if "contextual" in _kind(each)]
            domains = {n: _domain(n, each) for n, each in variables.items() if n not in context}
            limits = {name: _limits(name, each) for name, each in constraints.items()}
            return {
                "variables": {name: each | self._traits(name) for name, each in domains.items()},
                "context": context,
                _sense(sense): objective,
                "constraints": limits,
                **self._options(domains),
            }
        except (ValueError, TypeError) as error:
            raise checks.InputError(
                f"'{self._path}' does not describe a task for the Tuner: {error}. Name a TOML "
                "file of variables after it."
            ) from error

    def table(self, required: list[str], clocks: list[str]) -> Table:
        """Return all columns, in the order of the row labels."""
        data = _mapping(self._content.get("data"))
        for column in data.values():
            _check_rows(self._path, len(column) if isinstance(column, list) else 0)
        data = {name: _column(column) for name, column in data.items()}
        labels = {label for column in data.values() for label in column}
        if (
            not labels
            and self._content.get("data")
            and not isinstance(self._content["data"], dict | str)
        ):
            raise checks.InputError(
                f"'{self._path}': 'data' must map each column to its rows. Dump the run again."
            )
        if odd := [label for label in labels if not label.isdecimal()]:
            raise checks.InputError(
                f"'{self._path}': the row label {odd[0]!r} is no number. Dump the run again."
            )
        rows = sorted(labels, key=int)
        _check_rows(self._path, len(rows))
        columns = {name: [_cell(column.get(row)) for row in rows] for name, column in data.items()}
        columns |= {name: _in_seconds(columns[name]) for name in columns.keys() & clocks}
        # If every evaluation raised, Xopt never learned of the outputs' columns.
        all_failed = all(
            cell.lower() == "true" for cell in columns.get("xopt_error", ["false"] * len(rows))
        )
        columns = {name: [""] * len(rows) for name in required if all_failed} | columns
        checks.named(f"The data of '{self._path}'", columns, required)
        table = Table(str(self._path), columns, list(map(int, rows)), ",", unit="row")
        return self._with_digits(table, required)

    def _with_digits(self, table: Table, names: list[str]) -> Table:
        """Put back the digits that `IDSGenerator` saved from the dump's rounding, or warn."""
        exact, columns = _mapping(self._generator.get("exact_data")), dict(table.columns)
        for name in names:
            with suppress(ValueError):
                rounded = [float(cell or "nan") for cell in columns[name]]
                if name in exact:
                    kept = [float(_cell(cell) or "nan") for cell in exact[name]]
                    pairs = zip(rounded, kept, strict=True)
                    columns[name] = [
                        plain_text(new if abs(new - old) <= 1e-10 else old) for old, new in pairs
                    ]
                elif 0 < max((abs(each) for each in rounded if each == each), default=0) < TINY:
                    warnings.warn(
                        f"'{table.path}' holds ten decimal places, so {name!r} has lost most of "
                        "its digits.",
                        stacklevel=4,
                    )
        return table._replace(columns=columns)

    def _options(self, domains: dict[str, dict[str, Any]]) -> dict[str, Any]:
        fields = {
            name: value
            for name, value in self._generator.items()
            if isinstance(value, dict | list) or _cell(value)
        }
        if fields.get("name") == "ids":
            kinds = {"drift": str, "policy": str, "beta": float, "caution": float, "seed": int}
            options: dict[str, Any] = {
                name: kind(fields[name]) for name, kind in kinds.items() if name in fields
            }
            for name in {"start", "max_step"} & fields.keys():
                options[name] = {
                    key: float(_cell(value) or "inf")
                    for key, value in _mapping(fields[name]).items()
                }
            instruments = _mapping(fields.get("instruments")).items()
            return options | {
                "formulas": self._constants() | formulas
                if (formulas := _mapping(fields.get("formulas")))
                else {},
                "instruments": {name: _traits(traits) for name, traits in instruments},
            }
        shares = [float(share) for share in fields.get("max_travel_distances", ())]
        bounds = {name: each["bounds"] for name, each in domains.items() if "bounds" in each}
        return {"max_step": self._steps(bounds, shares)} if shares else {}

    def _traits(self, name: str) -> dict[str, Any]:
        kinds: dict[str, Any] = {"step": float, "backlash": float}
        kinds |= dict.fromkeys(SCALES, _is_true)
        traits = _mapping(_mapping(self._generator.get("knobs")).get(name))
        return {trait: kinds.get(trait, str)(each) for trait, each in traits.items() if _cell(each)}

    def _constants(self) -> dict[str, float]:
        result = {}
        for name, constant in _mapping(self._vocs.get("constants")).items():
            with suppress(ValueError, TypeError):
                result[name] = float(_mapping(constant).get("value", constant))
        return result

    def _steps(self, bounds: dict[str, list[float]], shares: list[float]) -> dict[str, float]:
        """Xopt's own limit on a move is a share of each range, in the order of the variables."""
        may_be_reordered = not _is_json(self._path) and list(bounds) == sorted(bounds)
        if may_be_reordered and len(set(shares)) > 1:
            warnings.warn(
                f"'{self._path}' lists its variables by name, so it is unknown which of "
                f"max_travel_distances is whose. The least, {min(shares):g}, now holds for all. "
                "For other steps, name a TOML file after it.",
                stacklevel=5,
            )
            shares = [min(shares)] * len(shares)
        pairs = zip(bounds.items(), shares, strict=True)
        return {name: share * (upper - lower) for (name, (lower, upper)), share in pairs}


def _is_json(path: File) -> bool:
    return Path(path).suffix.lower() == ".json"


def _in_seconds(cells: list[str]) -> list[str]:
    """Xopt writes a date as milliseconds since 1970, and a number of seconds as it is."""
    with suppress(ValueError):
        if all(1e12 < float(cell) < 1e13 for cell in cells if cell):
            return [cell and plain_text(float(cell) / 1000) for cell in cells]
    return cells


def _load(path: File) -> Any:
    text, labels = read_text(path, MAX_BYTES), set()
    # Parsing is slow, so a run that is too long is told by its row labels.
    for match in ROW_LABEL.finditer(text):
        labels.add(match[1])
        _check_rows(path, len(labels) - 100)
    try:
        if _is_json(path):
            return json.loads(text)
        _check_growth(path, text)
        return yaml.load(text, LOADER)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        if isinstance(error, checks.InputError):
            raise
        problem = " ".join(str(error).split())
        raise checks.InputError(
            f"'{path}' is not sound YAML or JSON: {problem:.300}. Correct that line."
        ) from error


def _check_rows(path: File, count: int) -> None:
    if count > MAX_ROWS:
        raise checks.InputError(
            f"'{path}': the limit is {MAX_ROWS:,} readings, but there are more. Keep only the "
            "rows you need."
        )


def _check_growth(path: File, text: str) -> None:
    """Refuse YAML that nests without end, or whose aliases multiply, before any of it is built."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = repeated = listed = 0
    in_column = False
    for event in yaml.parse(text, LOADER):
        total += 1
        # A column may be a plain list, which has no labels to count beforehand.
        listed = listed + 1 if isinstance(event, yaml.ScalarEvent) and in_column else 0
        _check_rows(path, listed)
        if not isinstance(event, yaml.ScalarEvent):
            in_column = isinstance(event, yaml.SequenceStartEvent) and len(opened) == 2
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            total, repeated = (each + sizes.get(event.anchor, 0) for each in (total, repeated))
        if len(opened) > MAX_DEPTH or repeated > MAX_REPEATED:
            line = 1 + (event.start_mark.line if event.start_mark else 0)
            raise checks.InputError(
                f"'{path}', line {line}: the limit is {MAX_DEPTH} levels, and {MAX_REPEATED:,} "
                "values that aliases repeat. Dump the run again."
            )


def _traits(instrument: Any) -> dict[str, Any]:
    return {
        trait: float(value) if trait == "cost" else _is_true(value)
        for trait, value in _mapping(instrument).items()
    }


def _is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "1")


def _mapping(value: Any) -> dict[str, Any]:
    """Return a mapping, which a dump may also hold as JSON text or as a list of single entries."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list) and all(
        isinstance(entry, dict) and len(entry) == 1 for entry in value
    ):
        return {name: each for entry in value for name, each in entry.items()}
    return value if isinstance(value, dict) else {}


def _column(value: Any) -> dict[str, Any]:
    return (
        {str(row): cell for row, cell in enumerate(value)}
        if isinstance(value, list)
        else _mapping(value)
    )


def _cell(value: Any) -> str:
    if isinstance(value, dict | list):
        return "[...]"
    text = plain_text(value)
    return "" if NOTHING.fullmatch(text) else text


def _kind(value: Any) -> str:
    """Return the kind of an objective or a constraint, which each release spells its own way."""
    if isinstance(value, dict | list):
        value = value.get("type") if isinstance(value, dict) else value[0] if value else None
    return re.sub("objective|constraint|_", "", _cell(value).lower())


def _sense(objective: Any) -> str:
    if (kind := _kind(objective)) not in ("minimize", "maximize"):
        raise ValueError(
            f"its objective is to {kind or 'do nothing'}, and not to minimize or maximize"
        )
    return kind


def _domain(name: str, variable: Any) -> dict[str, Any]:
    if isinstance(variable, dict) and (values := variable.get("values")):
        # YAML writes a set as a mapping without values.
        return {"values": sorted(map(float, values))}
    ends = variable.get("domain") if isinstance(variable, dict) else variable
    if not isinstance(ends, list) or len(ends) != 2:
        raise ValueError(f"the variable {name!r} has no lower and upper bound")
    lower, upper = map(float, ends)
    if "int" in _cell(_mapping(variable).get("dtype")):
        return {"bounds": [math.ceil(lower), math.floor(upper)], "step": 1}
    return {"bounds": [lower, upper]}


def _limits(name: str, constraint: Any) -> list[float | None]:
    kind, values = _kind(constraint), constraint[1:] if isinstance(constraint, list) else []
    if isinstance(constraint, dict):
        values = constraint.get("range") or [constraint.get("value")]
    match kind, values:
        case "lessthan", [upper, *_]:
            return [None, float(upper)]
        case "greaterthan", [lower, *_]:
            return [float(lower), None]
        case "bounds", [lower, upper, *_]:
            return [float(lower), float(upper)]
    raise ValueError(f"the constraint {name!r} is not LESS_THAN, GREATER_THAN or BOUNDS")
