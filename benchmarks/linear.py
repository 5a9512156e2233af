"""Regret on the linear games: `optimism`, `noise`, `duels`, `baselines` or `precision`."""

import math
import resource
from functools import partial

import numpy as np
import torch
import typer
from report import final_regrets, mean_and_error, played, print_regrets, print_row, ratio

from kids_bo.experiments import compare
from kids_bo.experiments.catalogue.entry import Entry, on_game
from kids_bo.experiments.catalogue.linear import bandit_players
from kids_bo.experiments.running.loop import play
from kids_bo.games import LinearGame
from kids_bo.policies import BOSE, SOLID, UCB, SemiTS, ThompsonSampling
from kids_bo.problems import linear

app = typer.Typer()


@app.command()
def optimism(radius: str = "logarithmic", rounds: int = 10**6, runs: int = 100, seed: int = 0):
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
def noise(seed: int = 0):
    policies = "ids,ids-logdet,ids-ucb,ucb,ucb-unweighted,ts"
    for name in "two-spheres", "unequal-noise":
        results = compare(name, policies, seed=seed, progress=False)
        print_regrets(f"`{name}`", final_regrets(results), header=name == "two-spheres")


@app.command()
def duels(rounds: int = 10_000, runs: int = 400, seed: int = 0):
    policies = "ids,ids-logdet,ids-a-ucb,gcb,pege-wc,pege-log"
    for name, more in ("localized-dueling", ""), ("dueling", ",maxinp"):
        size = {"rounds": rounds, "runs": runs // 4 if more else runs}
        results = compare(name, policies + more, **size, seed=seed, progress=False)
        print_regrets(f"`{name}`", final_regrets(results), header=True)


ANGLES = torch.tensor([10, 50, 110, 170, 230, 320]).double().deg2rad()
ARMS = {
    "A": [[1, 0], [0.95, 0.4], [0, 1]],
    "B": [[1, 0], [0.99, 0.04], [0, 1]],
    "C": torch.stack([ANGLES.cos(), ANGLES.sin()], dim=-1),
}
# Means and standard deviations of independent NumPy implementations, over 40 and over 20 runs.
BANDITS = {
    "SOLID": (partial(SOLID, beta="provable"), [(230.0, 16.4), (132.0, 25.0), (78.9, 11.7)]),
    "SOLID++": (
        partial(SOLID, beta="provable", restart=False),
        [(65.6, 18.2), (22.9, 7.2), (36.5, 7.2)],
    ),
    "UCB": (partial(UCB, beta="provable"), [(66.6, 14.6), (29.1, 7.4), (31.6, 5.8)]),
    "Thompson sampling": (ThompsonSampling, [(14.2, 8.3), (14.3, 10.4), (7.9, 2.8)]),
}
CONFOUNDED = {
    "BOSE": (BOSE, [(630, 45), (626, 57), (617, 79)]),
    "SemiTS": (SemiTS, [(211, 43), (214, 43), (224, 70)]),
    "UCB": (partial(UCB, beta="provable", delta=0.05), [(181, 31), (480, 30), (718, 26)]),
}


def beside(problem, policy, rounds, reference):
    """Return our mean regret, the reference's, and their difference in standard errors."""
    player = on_game(policy)(problem, 0)
    ours, (mean, std) = play(problem, player, rounds).regret[:, -1].mean(), reference
    return f"{ours:.1f}, {mean:.1f} ({(ours - mean) / std * (problem.runs / 2) ** 0.5:+.1f})"


@app.command()
def baselines(seed: int = 0):
    print_row("Policy", *(f"Arms {name}" for name in ARMS), header=True)
    for name, (policy, references) in BANDITS.items():
        prior_var = 1 if policy is ThompsonSampling else 0.1
        games = (LinearGame(arms, prior_var=prior_var) for arms in ARMS.values())
        problems = (linear.LinearProblem(40, seed, game) for game in games)
        pairs = zip(problems, references, strict=True)
        print_row(name, *(beside(problem, policy, 10_000, known) for problem, known in pairs))
    waves = (torch.arange(1, 21)[:, None] * torch.tensor([2, 3, 5, 7]).double().sqrt()).cos()
    game = LinearGame(waves / waves.norm(dim=-1, keepdim=True), noise_var=1.0)
    print_row("Policy", *(f"Confounder: {name}" for name in linear.CONFOUNDERS), header=True)
    for name, (policy, references) in CONFOUNDED.items():
        problems = (linear.ConfoundedProblem(20, seed, game, kind) for kind in linear.CONFOUNDERS)
        pairs = zip(problems, references, strict=True)
        print_row(name, *(beside(problem, policy, 2000, known) for problem, known in pairs))


@app.command()
def precision(rounds: int = 10**6, seed: int = 0):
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
