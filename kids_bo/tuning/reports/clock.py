"""When the readings were taken, as a clock on the wall showed it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import SECONDLY, AutoDateLocator, ConciseDateFormatter

from kids_bo.tuning.records.readings import EPOCH, Reading

# A time above this is no count of seconds, but perhaps of milliseconds.
FAR_FUTURE = 1e10


class Clock(NamedTuple):
    is_live: bool = True  # Whether each reading was told as it was taken, and not from a log.
    is_naive: bool = False  # Whether the times are a wall clock's, stored as if in UTC.
    has_dates: bool = True  # A log may have only times of day.

    def moment(self, reading: Reading) -> datetime | None:
        """Return when a reading was taken, if that is known: in local time, or as a log has it."""
        if self.is_dated(reading):
            moment = datetime.fromtimestamp(reading.time or 0, UTC)
            return moment.replace(tzinfo=None) if self.is_naive else moment.astimezone()
        if self.is_live and not reading.earlier:
            return datetime.fromisoformat(reading.logged).astimezone()
        return None

    def spelt(self, reading: Reading, with_date: bool = True) -> str:
        if (moment := self.moment(reading)) is None:
            return ""
        has_date = with_date and self.has_dates
        return f"{moment:%Y-%m-%d %H:%M:%S %Z}".strip() if has_date else f"{moment:%H:%M:%S}"

    def positions(self, readings: Sequence[Reading]) -> np.ndarray:
        """Return where readings lie along the axis of time."""
        if not all(map(self.is_dated, readings)):
            times = np.array([n if r.time is None else r.time for n, r in enumerate(readings)])
            return times - times.min()
        # One offset serves throughout, so that the axis does not fold when the clocks go back.
        last = self.moment(readings[-1])
        offset = last and last.utcoffset()
        seconds = np.array([each.time for each in readings], float)
        seconds += offset.total_seconds() if offset else 0
        return (1e6 * seconds).astype("datetime64[us]")

    def label(self, axes: Axes, readings: Sequence[Reading]) -> None:
        if not all(map(self.is_dated, readings)):
            timed = readings[0].time is not None
            axes.set_xlabel("Seconds since the first reading" if timed else "Reading")
            return
        locator = AutoDateLocator(UTC, minticks=2, maxticks=5)
        locator.intervald[SECONDLY] = [1, 2, 5, 10, 15, 30]
        clocks = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
        dates = ["%Y", "%Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(
            ConciseDateFormatter(locator, UTC, clocks, None, dates, show_offset=False)
        )
        positions = self.positions(readings)
        margin = max((positions.max() - positions.min()) / 25, np.timedelta64(2, "s"))
        axes.set_xlim(positions.min() - margin, positions.max() + margin)

    def is_dated(self, reading: Reading) -> bool:
        return reading.time is not None and (self.is_naive or EPOCH < reading.time < FAR_FUTURE)
