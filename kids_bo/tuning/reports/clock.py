"""When the readings were taken, as a clock on the wall showed it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import SECONDLY, AutoDateLocator, ConciseDateFormatter

from kids_bo.tuning.records.readings import EPOCH, FAR_FUTURE, Reading

# How ticks are spelt if they lie years, months, days, hours, minutes or seconds apart.
TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
# The same for a tick at which the next larger unit begins, such as midnight among hours.
ROUND_TICKS = ["%Y", "%Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]


class Clock(NamedTuple):
    """What is known of a run's times, and how to show them."""

    is_live: bool = True  # Whether each reading was told as it was taken, and not from a log.
    is_naive: bool = False  # Whether the times are a wall clock's, stored as if in UTC.
    has_dates: bool = True  # Whether the times have dates. A log may have only times of day.

    def moment(self, reading: Reading) -> datetime | None:
        """Return when a reading was taken, if that is known: in local time, or as a log has it."""
        if self.is_dated(reading):
            moment = datetime.fromtimestamp(reading.time or 0, UTC)
            return moment.replace(tzinfo=None) if self.is_naive else moment.astimezone()
        if self.is_live and not reading.earlier:
            return datetime.fromisoformat(reading.logged).astimezone()
        return None

    def spelt(self, reading: Reading, with_date: bool = True) -> str:
        """Return a reading's `moment` as text, which is empty if that is not known."""
        if (moment := self.moment(reading)) is None:
            return ""
        has_date = with_date and self.has_dates
        return f"{moment:%Y-%m-%d %H:%M:%S %Z}".strip() if has_date else f"{moment:%H:%M:%S}"

    def positions(self, readings: Sequence[Reading]) -> np.ndarray:
        """Return where readings lie along the axis of time."""
        if not all(map(self.is_dated, readings)):
            times = times_or_rows(readings)
            return times - times.min()
        # One offset serves throughout, so that the axis does not fold when the clocks go back.
        last = self.moment(readings[-1])
        offset = last and last.utcoffset()
        seconds = np.array([each.time for each in readings], float)
        seconds += offset.total_seconds() if offset else 0
        return (1e6 * seconds).astype("datetime64[us]")

    def label(self, axes: Axes, readings: Sequence[Reading]) -> None:
        """Label the horizontal axis of a plot whose readings lie at their `positions`."""
        if not all(map(self.is_dated, readings)):
            timed = readings[0].time is not None
            axes.set_xlabel("Seconds since the first reading" if timed else "Reading")
            return
        locator = AutoDateLocator(UTC, minticks=2, maxticks=5)
        locator.intervald[SECONDLY] = [1, 2, 5, 10, 15, 30]
        formatter = ConciseDateFormatter(
            locator, UTC, formats=TICKS, zero_formats=ROUND_TICKS, show_offset=False
        )
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(formatter)
        positions = self.positions(readings)
        margin = max((positions.max() - positions.min()) / 25, np.timedelta64(2, "s"))
        axes.set_xlim(positions.min() - margin, positions.max() + margin)

    def is_dated(self, reading: Reading) -> bool:
        """Return whether a reading's time counts from 1970, and not from some unknown start."""
        return reading.time is not None and (self.is_naive or EPOCH < reading.time < FAR_FUTURE)


def times_or_rows(readings: Sequence[Reading]) -> np.ndarray:
    """Return the times of readings, or their row numbers if they have none."""
    return np.array([row if each.time is None else each.time for row, each in enumerate(readings)])
