"""A column of times, read with one format, and the order in which they put the rows."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

import numpy as np

from kids_bo.tables.cells import Table

HOUR, DAY = 3600, 86400
CLOCK = re.compile(
    r"((?<=\d)[Tt]|(?<![\d:]))(?P<hour>\d\d?):(?P<minute>[0-5]?\d)"
    r"(:(?P<second>([0-5]?\d|60)([.,]\d+)?))?(?![\d:])"
    r"\s*((?P<half>[AaPp])\.?[Mm]\.?(?![A-Z]))?"
    r"\s*(?P<zone>[Zz]\b|(?!JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]{3,5}\b)?"
    r"\s*(?P<offset>[+-]\d\d?(:?\d\d)?)?"
)
COMPACT = re.compile(
    r"((?:19|20)\d\d)-?([01]\d)-?([0-3]\d)[T_ -]?([0-2]\d)([0-5]\d)([0-5]\d(?:\.\d+)?)?(?!\d)"
)
# Weekdays, the endings of "4th" and "Sept", and a zone's name in brackets.
FILLER = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b|\bat\b|\(\D*\)",
    re.IGNORECASE,
)
# In order of preference, where several give the same intervals.
DATE_FORMATS = [
    order.format(d="%d", m=month, y=year)
    for year, order, month in product(
        ("%Y", "%y"), ("{m} {d} {y}", "{d} {m} {y}", "{y} {m} {d}"), ("%m", "%b", "%B")
    )
] + ["%Y%m%d"]
# Hours ahead of UTC. Another name serves too, as long as it is the only one in the column.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1}
ZONES |= {"MESZ": 2, "EET": 2, "EEST": 3, "JST": 9, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
ZONES |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
# Times of day that are further apart than this, across midnight, may be of one day.
LONGEST_NIGHT_PAUSE = 6 * HOUR


class Moment(NamedTuple):
    date: str  # Its words and numbers, between single spaces. Empty for a time of day.
    seconds: float  # Since midnight.
    zone: str  # Its name or offset as written, or nothing.


class Times(NamedTuple):
    seconds: list[float]
    is_clock: bool  # And not plain numbers, which have no known unit.
    is_naive: bool  # Whether they name no zone, and were taken as UTC.
    has_dates: bool = False  # Times of day are put on today's date.


def read_times(table: Table, name: str, date: str = "date") -> Times:
    """Parse numbers, or dates with times. The column `date` may complete a time of day."""
    cells = list(table.columns[name])
    if "" in cells:
        raise table.error(name, cells.index(""), "is no time")
    if all(map(COMPACT.match, cells)):
        cells = [
            COMPACT.sub(lambda at: "{}-{}-{} {}:{}:{}".format(*at.groups("00")), cell, 1)
            for cell in cells
        ]
    if not any(re.search(r":|\d[-/]\d|\.\d+\.|[A-Za-z]{3}", cell) for cell in cells):
        return Times(table.numbers([name])[name], False, False)
    moments = [_moment(table, name, row, cell) for row, cell in enumerate(cells)]
    if date in table.columns and not any(moment.date for moment in moments):
        dates = (
            _moment(table, date, row, cell).date for row, cell in enumerate(table.columns[date])
        )
        moments = [moment._replace(date=own) for moment, own in zip(moments, dates, strict=True)]
    seconds = np.array([moment.seconds for moment in moments]) - _offsets(table, name, moments)
    if any(moment.date for moment in moments):
        seconds = seconds + _midnights(table, name, [moment.date for moment in moments])
    else:
        seconds = _across_midnight(table, name, seconds)
    return Times(
        [round(each, 6) for each in seconds.tolist()],
        True,
        not any(moment.zone for moment in moments),
        any(moment.date for moment in moments),
    )


def _moment(table: Table, name: str, row: int, cell: str) -> Moment:
    seconds, zone = 0.0, ""
    if clock := CLOCK.search(cell):
        hour = int(clock["hour"])
        if hour > (12 if clock["half"] else 23):
            raise table.error(name, row, "is not a time like 2026-03-01 14:05:00")
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"] in "Pp")
        seconds = (
            HOUR * hour
            + 60 * int(clock["minute"])
            + float((clock["second"] or "0").replace(",", "."))
        )
        zone, cell = clock["offset"] or clock["zone"] or "", cell.replace(clock[0], " ")
    return Moment(
        " ".join(re.findall(r"\d+|[^\W\d_]+", FILLER.sub(" ", cell))), seconds, zone.upper()
    )


def _offsets(table: Table, name: str, moments: list[Moment]) -> np.ndarray:
    """Return by how many seconds each moment's zone is ahead of UTC."""
    offsets: dict[str, float | None] = {}
    for zone in {moment.zone for moment in moments}:
        if match := re.fullmatch(r"([+-])(\d\d?):?(\d\d)?", zone):
            offsets[zone] = int(f"{match[1]}1") * (HOUR * int(match[2]) + 60 * int(match[3] or 0))
        else:
            offsets[zone] = HOUR * ZONES[zone] if zone in ZONES else None
    unknown = [zone for zone, offset in offsets.items() if offset is None]
    if len(offsets) > 1 and unknown and (unknown != [""] or any(offsets.values())):
        row = next(row for row, moment in enumerate(moments) if moment.zone in unknown)
        raise table.error(
            name, row, "needs an offset like +02:00, since other rows have another zone"
        )
    return np.array([offsets[moment.zone] or 0 for moment in moments])


def _midnights(table: Table, name: str, dates: list[str]) -> np.ndarray:
    """Return when each date begins, by the one format that reads them all."""
    readings, farthest = [], 0
    # Dates without a year are taken to begin in this one, and may run into the next.
    year = "" if any(len(date.split()) != 2 for date in dates) else f" {datetime.now().year}"
    for form in DATE_FORMATS:
        days: dict[str, float] = {}
        with suppress(ValueError):
            for date in dict.fromkeys(dates):
                days[date] = datetime.strptime(date + year, form).replace(tzinfo=UTC).timestamp()
            midnights = np.array([days[date] for date in dates])
            readings.append(np.unwrap(midnights, period=365 * DAY) if year else midnights)
        farthest = max(
            farthest, next((row for row, date in enumerate(dates) if date not in days), 0)
        )
    if not readings:
        alike = ", in the form of the rows before" if farthest else ""
        raise table.error(name, farthest, f"is not a time like 2026-03-01 14:05:00{alike}")
    # If one format makes the log last a year and another does not, the first took days for years.
    first, *others = [each for each in readings if np.ptp(each) < 360 * DAY] or readings
    for other in others:
        # Only the intervals matter, and within a day all formats give the same.
        if (differs := other - other[0] != first - first[0]).any():
            raise table.error(name, int(differs.argmax()), "may give the day or the month first")
    return first


def _across_midnight(table: Table, name: str, seconds: np.ndarray) -> np.ndarray:
    """Put times of day on today's date and those next to it. They must all run one way."""
    unwrapped = np.unwrap(seconds, period=DAY)
    steps, wraps = np.diff(unwrapped), np.diff((unwrapped - seconds).round()) != 0
    if (unclear := wraps & (abs(steps) > LONGEST_NIGHT_PAUSE)).any():
        raise table.error(
            name, int(unclear.argmax()) + 1, "has no date, and may or may not be of the next day"
        )
    if (steps < 0).any() and (steps > 0).any():
        raise table.error(
            name, int((steps < 0).argmax()) + 1, "goes back, as if the clock had started again"
        )
    today = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=UTC)
    return today.timestamp() + seconds + (unwrapped - seconds).round()


def in_order(seconds: Sequence[float]) -> list[int]:
    """Return the rows in order of time. Ties follow the way in which most rows run."""
    return sorted(_as_written(seconds), key=seconds.__getitem__)


def checked_order(table: Table, name: str, times: Times) -> list[int]:
    """Return the rows in order of time, unless a clock that was set back explains them as well."""
    written, order = _as_written(times.seconds), in_order(times.seconds)
    row = _setback(np.array(times.seconds)[written], times.is_clock)
    if row is not None and (order[-1] != written[-1] or not times.is_clock):
        raise table.error(
            name,
            written[row],
            "goes back, as if the clock had been set back or started again, so it is unclear "
            "where the machine is",
            "Correct the times, put the rows in order, or write time = false in the TOML file "
            "for the order of the rows.",
        )
    if order and order[-1] != len(order) - 1:
        warnings.warn(
            f"{table.place(order[-1])} has the latest time, though it is not the last row. The "
            "machine is taken to be at that row's setting.",
            stacklevel=4,
        )
    elif row is not None:
        warnings.warn(
            f"{table.place(written[row])}: the time goes back. The rows were put in order of "
            "time, which is wrong if the clock was set back.",
            stacklevel=4,
        )
    return order


def _as_written(seconds: Sequence[float]) -> list[int]:
    """Return the rows from the first to the last or, if the newest seem to come first, back."""
    newest_first = np.sign(np.diff(seconds)).sum() < 0
    return list(range(len(seconds)))[:: -1 if newest_first else 1]


def _setback(seconds: np.ndarray, is_clock: bool) -> int | None:
    """Return a row at which a clock may have been set back, among rows that are else in order."""
    steps = np.diff(seconds)
    back = np.flatnonzero(steps < 0) + 1
    if not 0 < len(back) <= 1 + len(seconds) // 20:
        return None
    # Clocks are corrected, lose an hour in autumn, start again at noon, or keep their date.
    pause = max(3 * steps.max(), 3 * HOUR)
    is_epoch = is_clock or 1e9 < seconds[0] < 1e10
    for row in back:
        setback = -steps[row - 1]
        is_usual = setback <= HOUR or any(0 <= whole - setback <= pause for whole in (DAY / 2, DAY))
        if (is_epoch and is_usual) or (
            not is_clock and seconds[row] < seconds[0] + np.median(abs(steps)) / 2
        ):
            return int(row)
    return None
