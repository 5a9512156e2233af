"""Regret on the linear games: `optimism`, `noise`, `duels`, `baselines` or `precision`."""

import math
import resource
from functools import partial

import numpy as np
import torch
import typer
from report import final_regrets, mean_and_error, played, print_regrets, print_row, ratio
from sizes import size

from kids_bo.experiments import compare
from kids_bo.experiments.catalogue.entry import Entry
from kids_bo.experiments.catalogue.linear import bandit_players
from kids_bo.experiments.running.loop import play
from kids_bo.games import LinearGame
from kids_bo.policies import BOSE, SOLID, UCB, SemiTS, ThompsonSampling
from kids_bo.problems import linear

app = typer.Typer()


@app.command()
def optimism(
    radius: str = "logarithmic",
    rounds: int = size(10**6, 30),
    runs: int = size(100, 4),
    seed: int = 0,
):
    players = {name: bandit_players(beta=radius)[name] for name in ("ids-a-ucb", "ucb")}
    problem = partial(linear.end_of_optimism, prior_var=0.1 if radius == "provable" else None)
    results = played(Entry("", problem, players, rounds, runs), seed)
    kept = results.regret["round"].unique()
    start = kept[np.abs(kept - rounds / 10).argmin()]
    total, late = final_regrets(results), final_regrets(results, start)
    print_row("Radius", "Policy", "Regret", "Ratio to `ucb`", "Slope", "Minutes", header=True)
    for name, seconds in results.summary["seconds_per_round"].items():
        slope = mean_and_error(late[name] / math.log(rounds / start))
        cells = mean_and_error(total[name]), ratio(total[name], total["ucb"]), slope
        print_row(radius, f"`{name}`", *cells, f"{seconds * rounds / 60:.1f}")


@app.command()
def noise(rounds: int = size(1000, 5), runs: int = size(100, 2), seed: int = 0):
    policies = "ids,ids-logdet,ids-ucb,ucb,ucb-unweighted,ts"
    for name in "two-spheres", "unequal-noise":
        results = compare(name, policies, rounds=rounds, runs=runs, seed=seed, progress=False)
        print_regrets(f"`{name}`", final_regrets(results), header=name == "two-spheres")


@app.command()
def duels(rounds: int = size(10_000, 5), runs: int = size(400, 8), seed: int = 0):
    """The game in which every pair may duel gets a quarter of the runs."""
    common = "ids,ids-logdet,ids-a-ucb,gcb,pege-wc,pege-log"
    rows = ("localized-dueling", common, runs), ("dueling", f"{common},maxinp", runs // 4)
    for name, policies, own_runs in rows:
        results = compare(name, policies, rounds=rounds, runs=own_runs, seed=seed, progress=False)
        print_regrets(f"`{name}`", final_regrets(results), header=True)


ANGLES = torch.tensor([10, 50, 110, 170, 230, 320]).double().deg2rad()
ARMS = {
    "A": [[1, 0], [0.95, 0.4], [0, 1]],
    "B": [[1, 0], [0.99, 0.04], [0, 1]],
    "C": torch.stack([ANGLES.cos(), ANGLES.sin()], dim=-1),
}
# Each policy, and the variance of its prior.
ON_ARMS = {
    "SOLID": (partial(SOLID, beta="provable"), 0.1),
    "SOLID++": (partial(SOLID, beta="provable", restart=False), 0.1),
    "UCB": (partial(UCB, beta="provable"), 0.1),
    "Thompson sampling": (ThompsonSampling, 1),
}
UNDER_CONFOUNDERS = {
    "BOSE": BOSE,
    "SemiTS": SemiTS,
    "UCB": partial(UCB, beta="provable", delta=0.05),
}


def regret_of(policy, problem, rounds):
    """Return the mean final regret and its standard error."""
    player = policy(problem.game, problem.runs, 0)
    return mean_and_error(play(problem, player, rounds).regret[:, -1].numpy())


@app.command()
def baselines(rounds: int = size(10_000, 10), runs: int = size(40, 4), seed: int = 0):
    """The baselines' regret. The confounders get a fifth of the rounds and half of the runs."""
    print_row("Policy", *(f"Arms {name}" for name in ARMS), header=True)
    for name, (policy, prior_var) in ON_ARMS.items():
        games = (LinearGame(arms, prior_var=prior_var) for arms in ARMS.values())
        problems = (linear.LinearProblem(runs, seed, game) for game in games)
        print_row(name, *(regret_of(policy, problem, rounds) for problem in problems))

    waves = (torch.arange(1, 21)[:, None] * torch.tensor([2, 3, 5, 7]).double().sqrt()).cos()
    game = LinearGame(waves / waves.norm(dim=-1, keepdim=True), noise_var=1.0)
    print_row("Policy", *(f"Confounder: {name}" for name in linear.CONFOUNDERS), header=True)
    confounded = partial(linear.ConfoundedProblem, runs // 2, seed, game)
    for name, policy in UNDER_CONFOUNDERS.items():
        problems = map(confounded, linear.CONFOUNDERS)
        print_row(name, *(regret_of(policy, problem, rounds // 5) for problem in problems))


@app.command()
def precision(rounds: int = size(10**6, 100), seed: int = 0):
    """Follow UCB, whose plays are very uneven, and solve its least squares afresh."""
    problem = linear.random_arms(4, seed, k=50, d=5)
    policy, X = UCB(problem.game, 4, seed), problem.game.features
    counts, sums, peaks = np.zeros((4, 50)), np.zeros((4, 50)), []
    for round_ in range(1, rounds + 1):
        policy.tell(actions := policy.ask(), readings := problem.observe(actions))
        counts[range(4), actions.numpy()] += 1
        sums[range(4), actions.numpy()] += readings[:, 0].numpy()
        if round_ in (rounds // 100, rounds):
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
    V = X.mT @ (torch.tensor(counts)[..., None] * X) + 0.1 * torch.eye(5, dtype=torch.float64)
    solved = X @ torch.linalg.solve(V, X.mT @ torch.tensor(sums)[..., None])
    print(
        f"Largest error of a reward: {(policy.estimated_rewards - solved[..., 0]).abs().max():.1e}"
    )
    print(f"Peak memory after a hundredth of the rounds and after all: {peaks} MB")


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
