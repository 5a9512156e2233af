"""Successes and counts: `circles`, `kappa`, `problems`, `coverage`, `speed` or `online`."""

import pickle
import time

import numpy as np
import torch
import typer
from report import final_regrets, mean_and_error, played, print_row, ratio
from scipy.optimize import minimize
from scipy.special import expit
from sizes import size

from kids_bo.experiments.catalogue.entry import on_game
from kids_bo.experiments.catalogue.glb import kappa_entry
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.running.loop import play
from kids_bo.games.links import Logistic
from kids_bo.policies import OFUGLB, ECOLog

app = typer.Typer()
CIRCLES = "logistic", "poisson", "logistic-uneven", "poisson-uneven"
PLAYERS = dict(PROBLEMS["logistic"].policies) | {
    "ofuglb-laplace": on_game(OFUGLB, confidence="laplace"),
    "ofuglb-convex-provable": on_game(OFUGLB, confidence="convex-provable"),
    "ecolog-paper": on_game(ECOLog, beta="paper"),
}
ON_CIRCLES = (
    "ids",
    "ids-logdet",
    "ofuglb",
    "ofuglb-laplace",
    "ofuglb-likelihood-ratio",
    "ofuglb-convex",
    "ofuglb-convex-provable",
    "ellipsoid",
    "ecolog",
    "ecolog-ts",
    "ecolog-paper",
    "glm-ucb",
    "glm-ucb-provable",
)


def regrets(entry, rounds, runs, seed, players=None):
    """Return each policy's final regrets. Whatever is `None` is taken from the entry."""
    entry = entry._replace(
        policies=players or entry.policies, rounds=rounds or entry.rounds, runs=runs or entry.runs
    )
    return final_regrets(played(entry, seed))


@app.command()
def circles(rounds: int = size(1000, 3), runs: int = size(20, 2), seed: int = 0):
    """The regret of each policy on arms around a circle, as a mean and its standard error."""

    def cell(policy, entry):
        is_logistic = isinstance(entry.problem(1, seed).game.link, Logistic)
        if policy == "ecolog-paper" and not is_logistic:
            return ""
        return mean_and_error(regrets(entry, rounds, runs, seed, {policy: PLAYERS[policy]})[policy])

    print_row("Policy", *(f"`{name}`" for name in CIRCLES), header=True)
    for policy in ON_CIRCLES:
        print_row(f"`{policy}`", *(cell(policy, PROBLEMS[name]) for name in CIRCLES))


@app.command()
def kappa(rounds: int = size(1000, 3), runs: int = size(20, 2), seed: int = 0):
    """How the regret depends on κ, the ratio of the link's largest slope to its least."""
    players = {name: PLAYERS[name] for name in ("ids", "ofuglb", "glm-ucb-provable")}
    print_row("‖θ‖", "κ", *(f"`{name}`" for name in players), header=True)
    for norm in 2, 4, 6, 8:
        entry = kappa_entry(norm)
        cells = map(mean_and_error, regrets(entry, rounds, runs, seed, players).values())
        print_row(norm, f"{entry.problem(1, 0).game.kappa:,.0f}", *cells)


@app.command()
def problems(rounds: int | None = size(None, 3), runs: int | None = size(None, 2), seed: int = 0):
    """The regret on the other logistic problems, by default each at its own size."""
    names = [f"logistic-{name}" for name in ("5d", "20d", "contextual", "switch", "rotating")]
    results = [regrets(PROBLEMS[name], rounds, runs, seed) for name in names]
    print_row("Policy", *(f"`{name}`" for name in names), header=True)
    for policy in results[-1]:
        cells = (mean_and_error(each[policy]) if policy in each else "" for each in results)
        print_row(f"`{policy}`", *cells)
    pairs = ("ids", "ofuglb"), ("ids", "ids-undiscounted"), ("ofuglb", "ofuglb-undiscounted")
    for ours, peer in pairs:
        cells = (ratio(each[ours], each[peer]) if peer in each else "" for each in results)
        print_row(f"`{ours}` / `{peer}`", *cells)


@app.command()
def coverage(rounds: int = size(1000, 3), runs: int = size(200, 2), seed: int = 0):
    """Each set follows the readings of `OFUGLB`, and must hold the truth after every round."""
    sets = "mixture", "likelihood-ratio", "convex-provable", "variance-sensitive"
    print_row(f"Runs of {runs} that never lose θ", *(f"`{name}`" for name in sets), header=True)
    for name in CIRCLES[:2]:
        problem = PROBLEMS[name].problem(runs, seed)
        policies = [OFUGLB(problem.game, runs, seed, confidence=each) for each in sets]
        kept = torch.ones(len(sets), runs, dtype=torch.bool)
        for _ in range(rounds):
            rewards = problem.observe(actions := policies[0].ask())
            for policy, own in zip(policies, kept, strict=True):
                policy.tell(actions, rewards)
                own &= policy.contains(problem.theta(1))
        print_row(f"`{name}`", *kept.sum(dim=-1).tolist())


def slsqp_values(policy, run):
    """Return one run's optimistic values, from exact gradients and a start at the estimate."""
    region, start = policy._region(), policy.estimate[run].numpy()
    arms = region.loss.arms.expand(policy.runs, -1, -1)[run].numpy()
    counts, sums = region.loss.counts[run].numpy(), region.loss.sums[run].numpy()
    level, bound = float(region.level[run]), region.bound
    likely = {
        "type": "ineq",
        "fun": lambda x: level - counts @ np.logaddexp(0, arms @ x) + sums @ (arms @ x),
        "jac": lambda x: (sums - counts * expit(arms @ x)) @ arms,
    }
    ball = {"type": "ineq", "fun": lambda x: bound**2 - x @ x, "jac": lambda x: -2 * x}
    options = {"jac": True, "method": "SLSQP", "constraints": [likely, ball], "tol": 1e-5}
    return [-minimize(lambda x, a=arm: (-a @ x, -a), start, **options).fun for arm in arms]


@app.command()
def speed(
    rounds: int = size(50, 3), runs: int = size(100, 2), repeats: int = size(8, 2), seed: int = 0
):
    """Ours is a whole round with its update, and SLSQP's only the planning."""
    print_row("Problem", "Ours, µs", "SLSQP, µs", "SLSQP / ours", "Largest difference", header=True)
    for name in "logistic", "logistic-5d":
        problem, rows = PROBLEMS[name].problem(runs, seed), []
        policy = OFUGLB(problem.game, runs, seed)
        for repeat in range(repeats):
            ours = play(problem, policy, rounds).seconds_per_round / runs
            run = repeat % runs
            start = time.perf_counter()
            values = slsqp_values(policy, run)
            theirs = time.perf_counter() - start
            error = np.abs(policy.optimistic_values()[run].numpy() - values).max()
            rows.append([1e6 * ours, 1e6 * theirs, error])
        ours, theirs, errors = np.transpose(rows)
        times = mean_and_error(ours, 0), mean_and_error(theirs, 0)
        print_row(f"`{name}`", *times, ratio(theirs, ours), f"{errors.max():.1e}")


@app.command()
def online(
    rounds: int = size(100_000, 100),
    runs: int = size(10, 2),
    repeats: int = size(10, 2),
    seed: int = 0,
):
    """ECOLog's time per round, and the size of its whole state, at three ages."""
    ages = rounds // 100, rounds // 10, rounds
    # The timed blocks end at each age. Together they are half as long as the first age.
    block = max(ages[0] // (2 * repeats), 1)
    print_row("After", *(f"{age:,} rounds" for age in ages), "Last / first", header=True)
    for name in "logistic-5d", "logistic-contextual":
        problem, cells, times = PROBLEMS[name].problem(runs, seed), [], []
        policy = ECOLog(problem.game, runs, seed)
        for stretch in np.diff(ages, prepend=0).tolist():
            play(problem, policy, max(stretch - repeats * block, 1))
            seconds = [play(problem, policy, block).seconds_per_round for _ in range(repeats)]
            times.append(1000 * np.array(seconds))
            cells.append(f"{mean_and_error(times[-1], 2)} ms, {len(pickle.dumps(policy)):,} bytes")
        print_row(f"`{name}`", *cells, ratio(times[-1], times[0]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
