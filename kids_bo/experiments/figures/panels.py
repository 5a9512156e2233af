"""The kinds of panel in a figure. Each names its games, draws them and returns its numbers."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from kids_bo import style
from kids_bo.experiments.catalogue.entry import Entry
from kids_bo.experiments.results import Results
from kids_bo.experiments.running.loop import kept_rounds, play
from kids_bo.experiments.running.pieces import Piece
from kids_bo.policies import OFUGLB, AsymptoticIDS
from kids_bo.policies.alternatives import in_cells
from kids_bo.policies.asymptotic import asymptotic_gain
from kids_bo.policies.bayesian import sampled_scores
from kids_bo.policies.scores import GAINS
from kids_bo.problems.glb import GLBProblem


class Size(NamedTuple):
    rounds: int
    runs: int
    seed: int = 0


class Panel(Protocol):
    @property
    def width(self) -> int:
        """The number of axes that it draws on."""

    def entries(self) -> list[Entry]:
        """Return the comparisons that it needs."""

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        """Draw, taking the next result for each of its entries."""


class Curves(NamedTuple):
    """The regret of some of an entry's policies, named with commas between them."""

    entry: Entry
    policies: str
    log_time: bool = False
    width: int = 1

    def entries(self) -> list[Entry]:
        return [_with_only(self.entry, self.policies)]

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        (own := next(results)).draw(axes[0], log_time=self.log_time)
        axes[0].set_title(self.entry.summary)
        return own.regret.assign(panel=self.entry.summary)


class Matrix(NamedTuple):
    """Final regrets over two parameters. With two policies, the second's less the first's."""

    title: str
    cell: Callable[..., Entry]
    rows: tuple[str, Sequence[float | str]]
    columns: tuple[str, Sequence[float | str]]
    width: int = 1

    def entries(self) -> list[Entry]:
        return [self.cell(row, column) for row in self.rows[1] for column in self.columns[1]]

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        (row_name, rows), (column_name, columns) = self.rows, self.columns
        values, tables = np.zeros((len(rows), len(columns))), []
        for i, j in np.ndindex(values.shape):
            summary = next(results).summary.iloc[:, :2]
            values[i, j] = summary["regret"].iloc[-1] - summary["regret"].iloc[:-1].sum()
            place = {"panel": self.title, row_name: rows[i], column_name: columns[j]}
            tables.append(summary.reset_index().assign(**place))
        top = 1.6 * np.abs(values).max() or 1
        axes[0].imshow(values, cmap="RdBu", vmin=-top, vmax=top, aspect="auto", origin="lower")
        for (i, j), value in np.ndenumerate(values):
            axes[0].text(j, i, f"{value:.3g}", ha="center", va="center")
        axes[0].set_xticks(range(len(columns)), map(str, columns))
        axes[0].set_yticks(range(len(rows)), map(str, rows))
        axes[0].set(title=self.title, xlabel=column_name, ylabel=row_name)
        return pd.concat(tables)


class Trend(NamedTuple):
    """Final regrets against an attribute of the entries' games."""

    attribute: str
    series: Sequence[Entry]
    policies: str
    width: int = 1

    def entries(self) -> list[Entry]:
        return [_with_only(entry, self.policies) for entry in self.series]

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        tables = []
        for entry in self.series:
            value = attrgetter(f"game.{self.attribute}")(entry.problem(1, 0))
            summary = next(results).summary.iloc[:, :2]
            tables.append(summary.reset_index().assign(**{self.attribute: value}))
        table = pd.concat(tables)
        for name, own in table.groupby("policy", sort=False):
            x, y, error = (own[key] for key in (self.attribute, "regret", "standard_error"))
            axes[0].errorbar(x, y, 2 * error, marker="o", label=name)
        axes[0].set(xscale="log", yscale="log", xlabel=self.attribute)
        axes[0].set_ylabel("Final regret ± 2 standard errors")
        axes[0].legend(frameon=False)
        return table


class ConfidenceSets(NamedTuple):
    """The sets in 2-D, from the readings of one run of `ofuglb`."""

    title: str
    entry: Entry
    width: int = 1

    def entries(self) -> list[Entry]:
        return []

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        problem, player = Piece(self.entry._replace(runs=1), "ofuglb", size.seed).set_up()
        assert isinstance(problem, GLBProblem)
        names = "variance-sensitive", "likelihood-ratio", "convex", "mixture"
        sets = {name: OFUGLB(problem.game, seed=0, confidence=name) for name in names}
        for _ in range(size.rounds):
            rewards = problem.observe(actions := player.ask())
            for policy in player, *sets.values():
                policy.tell(actions, rewards)
        bound, rows = problem.game.norm_bound, []
        ticks = torch.linspace(-1.05 * bound, 1.05 * bound, 401, dtype=torch.float64)
        for (name, policy), colour in zip(sets.items(), style.COLOURS, strict=False):
            inside = policy.contains(torch.cartesian_prod(ticks, ticks)[:, None]).view(401, 401).T
            axes[0].contourf(ticks, ticks, inside, [0.5, 1.5], colors=[colour])
            axes[0].fill([], [], color=colour, label=name)
            rows.append((self.title, name, float(inside.sum() * (ticks[1] - ticks[0]) ** 2)))
        axes[0].add_patch(Circle((0, 0), bound, fill=False, color="grey"))
        axes[0].plot(*problem.theta(1).tolist(), "k+", label="truth")
        axes[0].set(aspect="equal", title=self.title, xlabel="θ[0]", ylabel="θ[1]")
        axes[0].legend(loc="lower left")
        return pd.DataFrame(rows, columns=["panel", "set", "area"])


class GainShares(NamedTuple):
    """Each action's share of several gains, along the trajectory of `ids-a-ucb`."""

    entry: Entry
    width: int = 3

    def entries(self) -> list[Entry]:
        return []

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        problem, policy = Piece(
            self.entry._replace(runs=size.runs), "ids-a-ucb", size.seed
        ).set_up()
        assert isinstance(policy, AsymptoticIDS)
        generator = torch.Generator().manual_seed(size.seed)
        normal = torch.randn(10_000, 2, generator=generator, dtype=torch.float64)
        kept, rounds = kept_rounds(size.rounds), iter(range(1, size.rounds + 1))
        rows: list[tuple] = []

        def record() -> None:
            if (round_ := next(rounds)) in kept:
                for name, gains in _all_gains(policy, normal).items():
                    shares = (gains / gains.sum(dim=-1, keepdim=True)).nanmean(dim=0).tolist()
                    rows.extend((name, round_, *entry) for entry in enumerate(shares))

        play(problem, policy, size.rounds, record)
        table = pd.DataFrame(rows, columns=["gain", "round", "action", "share"])
        for panel, (action, own) in zip(axes, table.groupby("action"), strict=True):
            for name, line in own.groupby("gain", sort=False):
                panel.plot(line["round"], line["share"], label=name)
            panel.set(title=f"Action {action}", xlabel="Round", xscale="log", ylim=(0, 1))
        axes[0].set_ylabel("Mean share of the gain")
        axes[0].legend(frameon=False)
        return table


def _with_only(entry: Entry, policies: str) -> Entry:
    return entry._replace(policies={name: entry.policies[name] for name in policies.split(",")})


def _all_gains(policy: AsymptoticIDS, normal: torch.Tensor) -> dict[str, torch.Tensor]:
    now, eta = policy._current()[0], policy._rate()
    cells, optimistic = in_cells(now), now.upper_bounds.argmax(dim=-1)
    return {
        "a-cell": asymptotic_gain(now, cells, eta, None),
        "a-ucb-cell": asymptotic_gain(now, cells, eta, optimistic),
        "variance": sampled_scores(policy._estimator, normal)[1],
        "logdet": GAINS["logdet"](now),
        "ucb": GAINS["ucb"](now),
    }
