"""The kinds of panel in a figure. Each names its games, draws them and returns its numbers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, Protocol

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

# A confidence set is drawn on a grid of so many ticks, a little wider than the bound on the norm.
SET_TICKS = 401
SET_REACH = 1.05
# A matrix's colours run to this multiple of its largest value, so that black text stays legible.
COLOUR_HEADROOM = 1.6
# The variance gain is estimated from so many draws of the posterior.
POSTERIOR_DRAWS = 10_000


class Size(NamedTuple):
    rounds: int
    runs: int
    seed: int = 0


class Axis(NamedTuple):
    """A parameter, and the values that it takes along one side of a matrix."""

    name: str
    values: Sequence[float | str]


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
        return [self.entry.with_only(self.policies.split(","))]

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        own = next(results)
        own.draw(axes[0], log_time=self.log_time)
        axes[0].set_title(self.entry.summary)
        return own.regret.assign(panel=self.entry.summary)


class Matrix(NamedTuple):
    """Final regrets over two parameters. With two policies, the second's less the first's."""

    title: str
    cell: Callable[..., Entry]
    rows: Axis
    columns: Axis
    width: int = 1

    def entries(self) -> list[Entry]:
        return [
            self.cell(row, column) for row in self.rows.values for column in self.columns.values
        ]

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        rows, columns = self.rows, self.columns
        values = np.zeros((len(rows.values), len(columns.values)))
        tables = []
        for i, j in np.ndindex(values.shape):
            table = _final_regrets(next(results))
            *others, last = table["regret"]
            values[i, j] = last - sum(others)
            place = {rows.name: rows.values[i], columns.name: columns.values[j]}
            tables.append(table.assign(panel=self.title, **place))
        self._paint(axes[0], values)
        return pd.concat(tables)

    def _paint(self, axes: Axes, values: np.ndarray) -> None:
        top = COLOUR_HEADROOM * np.abs(values).max() or 1
        axes.imshow(values, cmap="RdBu", vmin=-top, vmax=top, aspect="auto", origin="lower")
        for (i, j), value in np.ndenumerate(values):
            axes.text(j, i, f"{value:.3g}", ha="center", va="center")
        axes.set_xticks(range(len(self.columns.values)), map(str, self.columns.values))
        axes.set_yticks(range(len(self.rows.values)), map(str, self.rows.values))
        axes.set(title=self.title, xlabel=self.columns.name, ylabel=self.rows.name)


class Trend(NamedTuple):
    """Final regrets against an attribute of the entries' games."""

    attribute: str
    series: Sequence[Entry]
    policies: str
    width: int = 1

    def entries(self) -> list[Entry]:
        return [entry.with_only(self.policies.split(",")) for entry in self.series]

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        tables = []
        for entry in self.series:
            example: Any = entry.problem(1, 0)
            value = getattr(example.game, self.attribute)
            tables.append(_final_regrets(next(results)).assign(**{self.attribute: value}))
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

    entry: Entry
    width: int = 1

    def entries(self) -> list[Entry]:
        return []

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        problem, sets = self._after_one_run(size)
        bound = problem.game.norm_bound
        reach = SET_REACH * bound
        ticks = torch.linspace(-reach, reach, SET_TICKS, dtype=torch.float64)
        grid = torch.cartesian_prod(ticks, ticks)
        cell_area = (ticks[1] - ticks[0]) ** 2
        rows = []
        for (name, policy), colour in zip(sets.items(), style.COLOURS, strict=False):
            inside = policy.contains(grid[:, None]).view(SET_TICKS, SET_TICKS).T
            axes[0].contourf(ticks, ticks, inside, [0.5, 1.5], colors=[colour])
            axes[0].fill([], [], color=colour, label=name)  # A contour has no entry in a legend.
            rows.append((self.entry.summary, name, float(inside.sum() * cell_area)))
        axes[0].add_patch(Circle((0, 0), bound, fill=False, color="grey"))
        axes[0].plot(*problem.theta(1).tolist(), "k+", label="truth")
        axes[0].set(aspect="equal", title=self.entry.summary, xlabel="θ[0]", ylabel="θ[1]")
        axes[0].legend(loc="lower left")
        return pd.DataFrame(rows, columns=["panel", "set", "area"])

    def _after_one_run(self, size: Size) -> tuple[GLBProblem, dict[str, OFUGLB]]:
        """Return the problem, and a policy with each kind of set that was told the same run."""
        problem, player = Piece(self.entry._replace(runs=1), "ofuglb", size.seed).set_up()
        assert isinstance(problem, GLBProblem)
        names = "variance-sensitive", "likelihood-ratio", "convex", "mixture"
        sets = {name: OFUGLB(problem.game, seed=0, confidence=name) for name in names}
        for _ in range(size.rounds):
            actions = player.ask()
            rewards = problem.observe(actions)
            for policy in player, *sets.values():
                policy.tell(actions, rewards)
        return problem, sets


class GainShares(NamedTuple):
    """Each action's share of several gains, along the trajectory of `ids-a-ucb`."""

    entry: Entry
    width: int = 3

    def entries(self) -> list[Entry]:
        return []

    def draw(self, axes: Sequence[Axes], results: Iterator[Results], size: Size) -> pd.DataFrame:
        table = self._shares(size)
        for panel, (action, own) in zip(axes, table.groupby("action"), strict=True):
            for name, line in own.groupby("gain", sort=False):
                panel.plot(line["round"], line["share"], label=name)
            panel.set(title=f"Action {action}", xlabel="Round", xscale="log", ylim=(0, 1))
        axes[0].set_ylabel("Mean share of the gain")
        axes[0].legend(frameon=False)
        return table

    def _shares(self, size: Size) -> pd.DataFrame:
        """Play, and note each action's mean share of each gain at the rounds that are kept."""
        entry = self.entry._replace(runs=size.runs)
        problem, policy = Piece(entry, "ids-a-ucb", size.seed).set_up()
        assert isinstance(policy, AsymptoticIDS)
        generator = torch.Generator().manual_seed(size.seed)
        normal = torch.randn(POSTERIOR_DRAWS, 2, generator=generator, dtype=torch.float64)
        kept = kept_rounds(size.rounds)
        rounds = count(1)
        rows: list[tuple] = []

        def record() -> None:
            round_ = next(rounds)
            if round_ not in kept:
                return
            for name, gains in _all_gains(policy, normal).items():
                shares = (gains / gains.sum(dim=-1, keepdim=True)).nanmean(dim=0).tolist()
                rows.extend((name, round_, action, share) for action, share in enumerate(shares))

        play(problem, policy, size.rounds, record)
        return pd.DataFrame(rows, columns=["gain", "round", "action", "share"])


def _final_regrets(results: Results) -> pd.DataFrame:
    return results.summary[["regret", "standard_error"]].reset_index()


def _all_gains(policy: AsymptoticIDS, normal: torch.Tensor) -> dict[str, torch.Tensor]:
    """Return the `runs x k` values of each gain, under the policy's present belief."""
    now = policy._current()[0]
    eta = policy._rate()
    cells = in_cells(now)
    optimistic = now.upper_bounds.argmax(dim=-1)
    return {
        "a-cell": asymptotic_gain(now, cells, eta, None),
        "a-ucb-cell": asymptotic_gain(now, cells, eta, optimistic),
        "variance": sampled_scores(policy._estimator, normal)[1],
        "logdet": GAINS["logdet"](now),
        "ucb": GAINS["ucb"](now),
    }
