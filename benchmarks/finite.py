"""Finite and contextual games: `exponents`, `regret`, `contexts` or `speed`."""

import time
import warnings

import numpy as np
import torch
import typer
from report import final_regrets, mean_and_error, played, print_regrets, print_row, ratio
from sizes import size

from kids_bo import games
from kids_bo.experiments import compare
from kids_bo.experiments.catalogue.finite import explore_then_commit
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.running.loop import play
from kids_bo.games.classics import all_bits, blind_choice
from kids_bo.ids import contextual_distribution
from kids_bo.policies import IDS
from kids_bo.problems.linear import LinearProblem
from kids_bo.problems.outcomes import OutcomeProblem

app = typer.Typer()
STEPS = torch.tensor([0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5], dtype=torch.float64)[:, None]


def around(tie, *corners):
    """Return distributions on the way from one at which actions tie to each of some others."""
    tie, corners = (torch.tensor(each, dtype=torch.float64) for each in (tie, corners))
    return torch.cat([tie.lerp(corner, 2 * STEPS) for corner in corners])


def coins(first):
    """Return the outcomes' distributions for two coins, whose chances are `first` and the rest."""
    chances = torch.cat([first, 1 - first], dim=-1).unsqueeze(-1)
    return (chances - 1 + all_bits("bits", 2)).abs().prod(dim=-2)


TWO = around([0.5, 0.5], [0, 1], [1, 0])
WORST_CASES = {
    "Apple tasting": (games.apple_tasting(), TWO),
    "Two coins": (games.bernoulli_bandit(2), coins(TWO[:, :1])),
    "Duels of two coins": (games.finite_dueling(2), coins(TWO[:, :1])),
    "Label-efficient": (games.label_efficient(), TWO),
    "Three prices": (
        games.dynamic_pricing(),
        torch.cat(
            [
                around([0.5, 0, 0.5], [1, 0, 0], [0, 0, 1]),
                around([3 / 9, 2 / 9, 4 / 9], *torch.eye(3).tolist()),
            ]
        ),
    ),
    "Example 7.5": (blind_choice(), TWO),
}


@app.command()
def exponents(rounds: int = size(10_000, 100), runs: int = size(50, 2), seed: int = 0):
    """The error of an exponent is a bootstrap's over the runs."""
    rng = np.random.default_rng(seed)
    horizons = np.geomspace(rounds / 100, rounds, 5)
    titles = (f"{horizon:,.0f} rounds" for horizon in horizons[::2])
    print_row("Game", "Class", *titles, "Exponent", header=True)
    for name, (game, thetas) in WORST_CASES.items():
        problem = OutcomeProblem(runs * len(thetas), seed, game, thetas.repeat_interleave(runs, 0))
        trace = play(problem, IDS(game, problem.runs, seed + 1), rounds)
        regret = np.array([np.interp(horizons, trace.rounds, run) for run in trace.regret.numpy()])
        regret = regret.reshape(len(thetas), runs, -1)
        draws = [np.arange(runs), *rng.integers(runs, size=(200, runs))]
        worst = np.array([regret[:, draw].mean(axis=1).max(axis=0) for draw in draws])
        slopes = np.polyfit(np.log(horizons), np.log(worst.T + 1e-300), 1)[0]
        cells = (f"{value:.1f}" for value in worst[0, ::2])
        print_row(name, games.classify(game), *cells, f"{abs(slopes[0]):.2f} ± {slopes.std():.2f}")


@app.command()
def regret(rounds: int = size(10_000, 8), runs: int = size(400, 8), seed: int = 0):
    """Explore-then-commit gets the best of four lengths on each problem."""
    names = "dynamic-pricing", "label-efficient", "apple-tasting", "bernoulli-bandit"
    for name in *names, "finite-dueling":
        lengths = {f"etc {factor}": explore_then_commit(factor) for factor in (0.125, 0.25, 0.5, 1)}
        players = {key: PROBLEMS[name].policies[key] for key in ("ids", "greedy", "ts")} | lengths
        entry = PROBLEMS[name]._replace(policies=players, rounds=rounds, runs=runs)
        regrets = final_regrets(played(entry, seed))
        regrets["etc"] = min((regrets.pop(key) for key in lengths), key=np.mean)
        print_regrets(f"`{name}`", regrets, header=name == names[0])


@app.command()
def contexts(rounds: int = size(2000, 6), runs: int = size(100, 4), seed: int = 0):
    names = "other-context", "random-contexts", "air-quality", "ice-cream-survey"
    for name in *names, "ice-cream-bandit":
        results = compare(name, rounds=rounds, runs=runs, seed=seed, progress=False)
        print_regrets(f"`{name}`", final_regrets(results), header=name == names[0])
        if name == names[0]:
            kept = results.regret["round"].unique()
            late = final_regrets(results, kept[np.abs(kept - rounds / 2).argmin()])
            print_row("The same, second half", *map(mean_and_error, late.values()), "")


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), 1000 * (time.perf_counter() - start)


def round_times(game, rounds, runs, seed):
    """Return the seconds of a round, and those of a free linear game with the same matrices."""
    finite = OutcomeProblem(runs, seed, game)
    free_game = games.LinearGame(game.features, game.feedback, 0.5)
    problems = finite, LinearProblem(runs, seed, free_game, finite.theta)
    with warnings.catch_warnings():
        # The free game may be hopeless, but only its time counts.
        warnings.filterwarnings("ignore", "The game is hopeless")
        return [play(p, IDS(p.game, runs, seed), rounds).seconds_per_round for p in problems]


def print_contextual_solvers(runs, repeats, seed):
    """Time the exact solver and Frank-Wolfe on random scores of 5 contexts and 20 actions."""
    generator = torch.Generator().manual_seed(seed)
    rows, chances = [], torch.full((5,), 0.2, dtype=torch.float64)

    def uniform():
        return torch.rand(runs, 5, 20, dtype=torch.float64, generator=generator)

    for _ in range(repeats):
        gaps = 0.02 + uniform()
        gains = gaps**2 * uniform()
        exact, fast = timed(contextual_distribution, gaps, gains, chances, "exact")
        near, slow = timed(contextual_distribution, gaps, gains, chances, "frank-wolfe")
        ours, theirs = (
            (p * gaps).sum((1, 2)) ** 2 / (p * gains).sum((1, 2)) for p in (exact, near)
        )
        rows.append([fast, slow, float((ours / theirs).max())])
    fast, slow, worst = np.transpose(rows)
    print_row(
        "Exact, ms", "Frank-Wolfe, ms", "Ratio", "Worst ratio of information ratios", header=True
    )
    print_row(mean_and_error(fast), mean_and_error(slow), ratio(fast, slow), f"{worst.max():.6f}")


@app.command()
def speed(
    rounds: int = size(500, 3),
    runs: int = size(100, 2),
    repeats: int = size(5, 2),
    prices: int = size(20, 4),
    seed: int = 0,
):
    """The time of a round, of `explain` on a game of many prices, and of the contextual solvers."""
    many_prices = games.dynamic_pricing(prices)
    print_row(f"{runs} runs", "Finite, ms", "Linear, ms", "Ratio", header=True)
    for name, game in {
        "Label-efficient": games.label_efficient(),
        "3 prices": games.dynamic_pricing(3),
        f"{prices} prices": many_prices,
        "Duels of 3 coins": games.finite_dueling(3),
    }.items():
        seconds = [round_times(game, rounds, runs, seed + repeat) for repeat in range(repeats)]
        times = 1000 * np.transpose(seconds)
        print_row(name, *(mean_and_error(each, 2) for each in times), ratio(*times))
    _, milliseconds = timed(games.explain, many_prices)
    print(f"\n{prices} prices are explained in {milliseconds:.0f} ms.")
    print_contextual_solvers(runs, repeats, seed)


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
