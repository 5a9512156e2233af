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

MINUTE, HOUR, DAY = 60, 3600, 86400
# A time of day, with perhaps AM or PM, a zone's name and an offset from UTC.
CLOCK = re.compile(
    r"((?<=\d)[Tt]|(?<![\d:]))(?P<hour>\d\d?):(?P<minute>[0-5]?\d)"
    r"(:(?P<second>([0-5]?\d|60)([.,]\d+)?))?(?![\d:])"
    r"\s*((?P<half>[AaPp])\.?[Mm]\.?(?![A-Z]))?"
    r"\s*(?P<zone>[Zz]\b|(?!JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]{3,5}\b)?"
    r"\s*(?P<offset>[+-]\d\d?(:?\d\d)?)?"
)
# A date and a time without colons, as in 20260301T235930.
COMPACT = re.compile(
    r"((?:19|20)\d\d)-?([01]\d)-?([0-3]\d)[T_ -]?([0-2]\d)([0-5]\d)([0-5]\d(?:\.\d+)?)?(?!\d)"
)
# What no plain number has: a colon, the separators of a date, or the name of a month.
NOT_A_NUMBER = re.compile(r":|\d[-/]\d|\.\d+\.|[A-Za-z]{3}")
OFFSET = re.compile(r"(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?")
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
# A format by which a log lasts longer than this has probably taken its days for years.
LONGEST_LOG = 360 * DAY
# Plain numbers in this range are taken for seconds since 1970. They are the years 2001 to 2286.
EPOCH_RANGE = (1e9, 1e10)
# A clock is set back seldom. If time goes back more than once in so many rows, they are shuffled.
ROWS_PER_SETBACK = 20


class Moment(NamedTuple):
    date: str  # Its words and numbers, between single spaces. Empty for a time of day.
    seconds: float  # Since midnight.
    zone: str  # Its name or offset as written, or nothing.


class Times(NamedTuple):
    seconds: list[float]
    is_clock: bool  # False for plain numbers, which have no known unit.
    is_naive: bool  # Whether they name no zone, and were taken as UTC.
    has_dates: bool = False  # Times of day are put on today's date.


def read_times(table: Table, name: str, date: str = "date") -> Times:
    """Parse numbers, or dates with times. The column `date` may complete a time of day."""
    cells = list(table.columns[name])
    if "" in cells:
        raise table.error(name, cells.index(""), "is no time")
    if all(map(COMPACT.match, cells)):
        cells = [COMPACT.sub(_spelt_out, cell, count=1) for cell in cells]
    if not any(map(NOT_A_NUMBER.search, cells)):
        return Times(table.numbers([name])[name], is_clock=False, is_naive=False)
    moments = _moments(table, name, cells)
    dates = [moment.date for moment in moments]
    if date in table.columns and not any(dates):
        dates = [moment.date for moment in _moments(table, date, table.columns[date])]
    seconds = np.array([moment.seconds for moment in moments]) - _offsets(table, name, moments)
    if any(dates):
        seconds = seconds + _midnights(table, name, dates)
    else:
        seconds = _across_midnight(table, name, seconds)
    return Times(
        [round(each, 6) for each in seconds.tolist()],
        is_clock=True,
        is_naive=not any(moment.zone for moment in moments),
        has_dates=any(dates),
    )


def _spelt_out(compact: re.Match[str]) -> str:
    return "{}-{}-{} {}:{}:{}".format(*compact.groups(default="00"))


def _moments(table: Table, name: str, cells: Sequence[str]) -> list[Moment]:
    moments = []
    for row, cell in enumerate(cells):
        clock = CLOCK.search(cell)
        if clock is None:
            moments.append(Moment(_date_in(cell), 0.0, ""))
            continue
        if int(clock["hour"]) > (12 if clock["half"] else 23):
            raise table.error(name, row, "is not a time like 2026-03-01 14:05:00")
        date = _date_in(cell.replace(clock[0], " "))
        zone = clock["offset"] or clock["zone"] or ""
        moments.append(Moment(date, _since_midnight(clock), zone.upper()))
    return moments


def _date_in(text: str) -> str:
    numbers_and_words = re.findall(r"\d+|[^\W\d_]+", FILLER.sub(" ", text))
    return " ".join(numbers_and_words)


def _since_midnight(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] in "Pp" else 0)
    second = float((clock["second"] or "0").replace(",", "."))
    return HOUR * hour + MINUTE * int(clock["minute"]) + second


def _offsets(table: Table, name: str, moments: list[Moment]) -> np.ndarray:
    """Return by how many seconds each moment's zone is ahead of UTC."""
    offsets = {zone: _offset(zone) for zone in {moment.zone for moment in moments}}
    unknown = [zone for zone, offset in offsets.items() if offset is None]
    # Times without a zone are taken as UTC, so they may stand beside times in UTC.
    is_all_utc = unknown == [""] and not any(offsets.values())
    if unknown and len(offsets) > 1 and not is_all_utc:
        row = next(row for row, moment in enumerate(moments) if moment.zone in unknown)
        raise table.error(
            name, row, "needs an offset like +02:00, since other rows have another zone"
        )
    return np.array([offsets[moment.zone] or 0 for moment in moments])


def _offset(zone: str) -> int | None:
    if match := OFFSET.fullmatch(zone):
        size = HOUR * int(match["hours"]) + MINUTE * int(match["minutes"] or 0)
        return -size if match["sign"] == "-" else size
    return HOUR * ZONES[zone] if zone in ZONES else None


def _midnights(table: Table, name: str, dates: list[str]) -> np.ndarray:
    """Return when each date begins, by the one format that reads them all."""
    # Dates without a year are taken to begin in this one, and may run into the next.
    lacks_years = all(len(date.split()) == 2 for date in dates)
    if lacks_years:
        year = datetime.now().year
        dates = [f"{date} {year}" for date in dates]
    attempts = [_leading_midnights(dates, form) for form in DATE_FORMATS]
    most_read = max(map(len, attempts))
    if most_read < len(dates):
        alike = ", in the form of the rows before" if most_read else ""
        raise table.error(name, most_read, f"is not a time like 2026-03-01 14:05:00{alike}")
    complete = [np.array(each) for each in attempts if len(each) == len(dates)]
    if lacks_years:
        complete = [np.unwrap(each, period=365 * DAY) for each in complete]
    plausible = [each for each in complete if np.ptp(each) < LONGEST_LOG]
    first, *others = plausible or complete
    for other in others:
        # Only the intervals matter, and within a day all formats give the same.
        differs = other - other[0] != first - first[0]
        if differs.any():
            raise table.error(name, int(differs.argmax()), "may give the day or the month first")
    return first


def _leading_midnights(dates: list[str], form: str) -> list[float]:
    """Return when each date begins, up to the first date that a format cannot read."""
    known: dict[str, float] = {}
    midnights = []
    with suppress(ValueError):
        for date in dates:
            if date not in known:
                known[date] = datetime.strptime(date, form).replace(tzinfo=UTC).timestamp()
            midnights.append(known[date])
    return midnights


def _across_midnight(table: Table, name: str, seconds: np.ndarray) -> np.ndarray:
    """Put times of day on today's date and those next to it. They must all run one way."""
    unwrapped = np.unwrap(seconds, period=DAY)
    whole_days = (unwrapped - seconds).round()  # In seconds.
    steps = np.diff(unwrapped)
    passes_midnight = np.diff(whole_days) != 0
    unclear = passes_midnight & (abs(steps) > LONGEST_NIGHT_PAUSE)
    if unclear.any():
        raise table.error(
            name, int(unclear.argmax()) + 1, "has no date, and may or may not be of the next day"
        )
    if (steps < 0).any() and (steps > 0).any():
        raise table.error(
            name, int((steps < 0).argmax()) + 1, "goes back, as if the clock had started again"
        )
    today = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=UTC)
    return today.timestamp() + seconds + whole_days


def in_order(seconds: Sequence[float]) -> list[int]:
    """Return the rows in order of time. Ties follow the way in which most rows run."""
    return sorted(_as_written(seconds), key=seconds.__getitem__)


def checked_order(table: Table, name: str, times: Times) -> list[int]:
    """Return the rows in order of time, unless a clock that was set back explains them as well."""
    written = _as_written(times.seconds)
    order = in_order(times.seconds)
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
    rows = list(range(len(seconds)))
    return rows[::-1] if newest_first else rows


def _setback(seconds: np.ndarray, is_clock: bool) -> int | None:
    """Return a row at which a clock may have been set back, among rows that are else in order."""
    steps = np.diff(seconds)
    back = np.flatnonzero(steps < 0) + 1
    if not 0 < len(back) <= 1 + len(seconds) // ROWS_PER_SETBACK:
        return None
    is_wall_clock = is_clock or EPOCH_RANGE[0] < seconds[0] < EPOCH_RANGE[1]
    # A counter or a stopwatch starts again within half a usual step of its first value.
    restart = seconds[0] + np.median(abs(steps)) / 2
    for row in back:
        if is_wall_clock and _is_usual_setback(-steps[row - 1], steps.max()):
            return int(row)
        if not is_clock and seconds[row] < restart:
            return int(row)
    return None


def _is_usual_setback(setback: float, longest_step: float) -> bool:
    """Return whether a wall clock is known to go back by so many seconds.

    It may be corrected, or lose an hour in autumn. It may also start again at noon, or keep its
    date at midnight, and then goes back by half a day or a day less the pause between two rows.
    """
    longest_pause = 3 * max(longest_step, HOUR)
    starts_again = any(0 <= period - setback <= longest_pause for period in (DAY / 2, DAY))
    return setback <= HOUR or starts_again
