"""The outcome of a comparison, as tables, a plot and files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kids_bo import checks, style
from kids_bo.experiments.running.loop import Trace
from kids_bo.tables.disk import replace_files

FILES = "results.csv", "regret.png"


class Results:
    """What `compare` returns.

    Attributes:
        problem: The problem's name.
        regret: Cumulative regret, with the columns `policy`, `run`, `round` and `regret`. Past 200
            rounds they are thinned, and include the last.
        simple_regret: A table like it, of the regret of what each policy would then recommend. It
            is NaN for a policy that has no `recommend`.
        models: For each policy, the model that it had.
        actions, readings: With `record`, each policy's `runs x rounds x ...` tensor. Else empty.
        summary: For each policy, the mean final `regret`, its `standard_error`, and the policy's
            `seconds_per_round` for all runs together.
        slope: The problem's `lower_bound`, if all runs share one linear game. Otherwise `None`.
    """

    def __init__(
        self, problem: str, traces: Mapping[str, Trace], slope: float | None = None
    ) -> None:
        self.problem, self.slope = problem, slope
        self.regret: pd.DataFrame = _table(traces, "regret")
        self.simple_regret: pd.DataFrame = _table(traces, "simple_regret")
        self.models = {policy: trace.model for policy, trace in traces.items()}
        recorded = {policy: trace for policy, trace in traces.items() if trace.actions is not None}
        self.actions = {policy: trace.actions for policy, trace in recorded.items()}
        self.readings = {policy: trace.readings for policy, trace in recorded.items()}
        self.summary: pd.DataFrame = _final(self.regret).assign(
            seconds_per_round=[trace.seconds_per_round for trace in traces.values()]
        )

    def __str__(self) -> str:
        table = self.summary.assign(seconds_per_round=1000 * self.summary["seconds_per_round"])
        table = table.set_axis(["regret", "standard error", "ms per round"], axis="columns")
        table["simple regret"] = _final(self.simple_regret)["regret"]
        table["model"] = self.models
        text = table.rename_axis(None).to_string(
            float_format="{:.2f}".format, formatters={"simple regret": "{:.3g}".format}, na_rep="-"
        )
        return f"{self._title()}\n{text}"

    def plot(self, *, log_time: bool = False) -> Figure:
        """Draw each policy's mean cumulative regret, in a band of two standard errors.

        With `log_time` the rounds are on a log axis, and a dashed line has the `slope`.
        """
        figure, (axes,) = style.figure()
        self.draw(axes, log_time=log_time)
        return figure

    def draw(self, axes: Axes, *, log_time: bool = False) -> None:
        """Draw the same on given axes."""
        for policy, table in self.regret.groupby("policy", sort=False):
            by_round = _mean_and_error(table, "round")
            mean, error = by_round["regret"], by_round["standard_error"]
            (line,) = axes.plot(mean, label=f"{policy}: {mean.iloc[-1]:.4g}")
            band = mean - 2 * error, mean + 2 * error
            axes.fill_between(mean.index, *band, color=line.get_color(), alpha=0.2, linewidth=0)
        axes.set(xlabel="Round", ylabel="Cumulative regret ± 2 standard errors")
        if log_time and self.slope is not None and self.slope < np.inf:
            label = f"slope of the lower bound: {self.slope:.3g}"
            axes.plot(mean.index, self.slope * np.log(mean.index), "--", color="grey", label=label)
        axes.set(xscale="log" if log_time else "linear")
        axes.set(xlim=(1 if log_time else 0, None), ylim=(0, None))
        axes.set_title(self._title(), parse_math=False)
        # A dollar sign in a user's label is not the start of a formula.
        for text in axes.legend(frameon=False).get_texts():
            text.set_parse_math(False)

    def save(self, folder: str | PathLike[str], *, log_time: bool = False) -> None:
        """Write `results.csv` and `regret.png`. Old files stay whole until both new ones are."""
        save_both(self.regret, self.plot(log_time=log_time), folder, FILES)

    def _title(self) -> str:
        rounds, runs = self.regret["round"].max(), self.regret["run"].nunique()
        return f"{self.problem} (rounds: {rounds:,}; runs: {runs:,})"


def save_both(
    table: pd.DataFrame, plot: Figure, folder: str | PathLike[str], names: tuple[str, str]
) -> None:
    """Write a table and its plot under these two names, or else change neither file."""
    path = writable_folder(folder, names)
    with _refusing(folder):
        contents = table.to_csv(index=False).encode(), style.picture(plot)
        replace_files({path / name: content for name, content in zip(names, contents, strict=True)})


def writable_folder(folder: str | PathLike[str], names: tuple[str, str] = FILES) -> Path:
    """Create a folder for results, and raise now if `save_both` could not write there."""
    path = Path(folder).expanduser()
    with _refusing(folder):
        path.mkdir(parents=True, exist_ok=True)
        for name in names:
            if (path / name).is_dir():
                raise IsADirectoryError(f"{name} is a folder")
        TemporaryFile(dir=path).close()
    return path


@contextmanager
def _refusing(folder: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise checks.InputError(
            f"out must be a folder that can be written, but '{folder}' is not "
            f"({error.strerror or error}). Choose another folder."
        ) from error


def _table(traces: Mapping[str, Trace], field: str) -> pd.DataFrame:
    """Return one kind of regret as a long table, with a row for each policy, run and round."""
    tables = {
        policy: pd.Series(
            getattr(trace, field).flatten().numpy(),
            pd.MultiIndex.from_product([range(len(trace.regret)), trace.rounds]),
        )
        for policy, trace in traces.items()
    }
    return pd.concat(tables).rename_axis(["policy", "run", "round"]).rename("regret").reset_index()


def _final(table: pd.DataFrame) -> pd.DataFrame:
    return _mean_and_error(table[table["round"] == table["round"].max()], "policy")


def _mean_and_error(table: pd.DataFrame, key: str) -> pd.DataFrame:
    return table.groupby(key, sort=False)["regret"].agg(regret="mean", standard_error="sem")
