"""Successes and counts: `references`, `kappa`, `problems`, `coverage`, `speed` or `online`."""

import pickle
import time

import numpy as np
import torch
import typer
from report import final_regrets, mean_and_error, played, print_row, ratio
from scipy.optimize import minimize
from scipy.special import expit

from kids_bo.experiments.catalogue.entry import on_game
from kids_bo.experiments.catalogue.glb import kappa_entry
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.running.loop import play
from kids_bo.policies import OFUGLB, ECOLog

app = typer.Typer()
CIRCLES = "logistic", "poisson", "logistic-uneven", "poisson-uneven"
PLAYERS = dict(PROBLEMS["logistic"].policies) | {
    "ofuglb-laplace": on_game(OFUGLB, confidence="laplace"),
    "ofuglb-convex-provable": on_game(OFUGLB, confidence="convex-provable"),
    "ecolog-paper": on_game(ECOLog, beta="paper"),
}
# Means and standard errors of independent NumPy implementations on the circles, over 20 runs.
REFERENCES = {
    "ids": [(6.6, 0.5), (126, 3), (8.6, 0.9), (64, 5)],
    "ids-logdet": [(7.1, 0.5), (138, 2), (8.6, 0.7), (93, 4)],
    "ofuglb": [(8.3, 0.5), (127, 4), (8.2, 0.8), (60, 5)],
    "ofuglb-laplace": [(8.2, 0.4), (128, 4), (7.6, 0.7), (60, 4)],
    "ofuglb-likelihood-ratio": [(13.1, 0.3), (192, 2), (14.1, 1.0), (118, 6)],
    "ofuglb-convex": [(11.9, 0.4), (168, 3), (12.1, 0.8), (101, 5)],
    "ofuglb-convex-provable": [(481, 3), (2832, 9), (172.3, 0.05), (1562.6, 0.05)],
    "ellipsoid": [(7.1, 0.3), (116, 2), (6.9, 0.5), (70, 5)],
    "ecolog": [(7.9, 0.3), (115, 3), (7.6, 0.6), (54, 4)],
    "ecolog-ts": [(6.1, 0.6), (80, 5), (7.9, 1.0), (34, 4)],
    "ecolog-paper": [(28.4, 0.5), None, (30.3, 0.8), None],
    "glm-ucb": [(11.8, 0.3), (79, 12), (9.8, 0.6), (28, 6)],
    "glm-ucb-provable": [(43.9, 0.3), (1511, 1), (155, 2), (2330, 1)],
}


def regrets(entry, seed, players=None):
    entry = entry._replace(policies=players or entry.policies)
    return final_regrets(played(entry, seed))


@app.command()
def references(seed: int = 0):
    """In brackets is the excess over the reference, in standard errors of the difference."""
    print_row("Policy", *(f"`{name}`" for name in CIRCLES), header=True)
    for policy, known in REFERENCES.items():
        cells = [""] * len(CIRCLES)
        for column in (column for column, reference in enumerate(known) if reference):
            (ours,) = regrets(PROBLEMS[CIRCLES[column]], seed, {"": PLAYERS[policy]}).values()
            error = np.hypot(known[column][1], ours.std(ddof=1) / len(ours) ** 0.5)
            excess = (ours.mean() - known[column][0]) / error
            cells[column] = f"{mean_and_error(ours)} ({excess:+.1f})"
        print_row(f"`{policy}`", *cells)


@app.command()
def kappa(seed: int = 0):
    players = {name: PLAYERS[name] for name in ("ids", "ofuglb", "glm-ucb-provable")}
    print_row("‖θ‖", "κ", *(f"`{name}`" for name in players), header=True)
    for norm in 2, 4, 6, 8:
        entry = kappa_entry(norm)
        cells = map(mean_and_error, regrets(entry, seed, players).values())
        print_row(norm, f"{entry.problem(1, 0).game.kappa:,.0f}", *cells)


@app.command()
def problems(seed: int = 0):
    names = [f"logistic-{name}" for name in ("5d", "20d", "contextual", "switch", "rotating")]
    results = [regrets(PROBLEMS[name], seed) for name in names]
    print_row("Policy", *(f"`{name}`" for name in names), header=True)
    for policy in results[-1]:
        cells = (mean_and_error(each[policy]) if policy in each else "" for each in results)
        print_row(f"`{policy}`", *cells)
    for ours, peer in ("ids", "ofuglb"), *((n, f"{n}-undiscounted") for n in ("ids", "ofuglb")):
        cells = (ratio(each[ours], each[peer]) if peer in each else "" for each in results)
        print_row(f"`{ours}` / `{peer}`", *cells)


@app.command()
def coverage(rounds: int = 1000, runs: int = 200, seed: int = 0):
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
def speed(runs: int = 100, repeats: int = 8, seed: int = 0):
    """Ours is a whole round with its update, and SLSQP's only the planning."""
    print_row("Problem", "Ours, µs", "SLSQP, µs", "SLSQP / ours", "Largest difference", header=True)
    for name in "logistic", "logistic-5d":
        problem, rows = PROBLEMS[name].problem(runs, seed), []
        policy = OFUGLB(problem.game, runs, seed)
        for run in range(repeats):
            ours = play(problem, policy, 50).seconds_per_round / runs
            start, values = time.perf_counter(), slsqp_values(policy, run)
            theirs = time.perf_counter() - start
            error = np.abs(policy.optimistic_values()[run].numpy() - values).max()
            rows.append([1e6 * ours, 1e6 * theirs, error])
        ours, theirs, errors = np.transpose(rows)
        times = mean_and_error(ours, 0), mean_and_error(theirs, 0)
        print_row(f"`{name}`", *times, ratio(theirs, ours), f"{errors.max():.1e}")


@app.command()
def online(runs: int = 10, seed: int = 0):
    """ECOLog's time per round, and the size of its whole state."""
    print_row("After", "10³ rounds", "10⁴", "10⁵", "Last / first", header=True)
    for name in "logistic-5d", "logistic-contextual":
        problem, cells, times = PROBLEMS[name].problem(runs, seed), [], []
        policy = ECOLog(problem.game, runs, seed)
        for rounds in 500, 8500, 89_500:
            play(problem, policy, rounds)
            times.append([1000 * play(problem, policy, 50).seconds_per_round for _ in range(10)])
            cells.append(f"{mean_and_error(times[-1], 2)} ms, {len(pickle.dumps(policy)):,} bytes")
        print_row(f"`{name}`", *cells, ratio(times[-1], times[0]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
