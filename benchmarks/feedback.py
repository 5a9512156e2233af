"""Gradients, quadrature and the continuous laser, each on a model that is refitted every round."""

import numpy as np
import torch
import typer
from botorch.acquisition import PosteriorMean
from botorch.utils.sampling import manual_seed
from report import final_regrets, mean_and_error, played, print_regrets, print_row, ratio
from sizes import size

from kids_bo.experiments.catalogue import suggestions
from kids_bo.experiments.catalogue.continuous import ascent
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.catalogue.players import on_box
from kids_bo.experiments.running.loop import play
from kids_bo.experiments.running.pieces import Piece

app = typer.Typer(add_completion=False)


def regrets(entry, name, seed, fit=None):
    """Return each run's cumulative regret, and that of its final recommendation."""
    problem, policy = Piece(entry, name, seed).set_up()
    cumulative = play(problem, policy, entry.rounds).regret[:, -1].numpy()
    if fit is None:
        return cumulative, problem.regret(policy.ask()).numpy()
    with manual_seed(seed):
        models = (fit(X, Y, problem.bounds) for X, Y in zip(*policy.history(), strict=True))
        best = [suggestions.stock_maximum(PosteriorMean(m), problem.bounds[:, :2]) for m in models]
    return cumulative, problem.regret(torch.cat(best)).numpy()


@app.command()
def gradients(rounds: int = size(80, 4), runs: int = size(20, 2), seed: int = 0) -> None:
    """Gradient ascent gets the best of twelve settings, chosen on these very runs."""
    settings = {
        f"ascent, step {step}, restart every {period}": ascent(step=step, period=period)
        for step in (0.03, 0.06, 0.1, 0.2)
        for period in (rounds // 4 + 1, rounds // 2 + 1, rounds + 1)
    }
    entry = PROBLEMS["gradient-peaks"]
    entry = entry._replace(policies={**entry.policies, **settings}, rounds=rounds, runs=runs)
    peers = {name: regrets(entry, name, seed) for name in settings}
    peer = min(peers, key=lambda name: peers[name][0].mean())
    print_row("Policy", "Regret", "Ratio to ascent", "Ends on the highest peak", header=True)
    for name in peer, "ids", "ids-logdet":
        cumulative, simple = peers.get(name) or regrets(
            entry, name, seed, suggestions.gradient_model
        )
        # The second peak is 0.3 lower.
        found = f"{(simple < 0.15).sum()} of {runs}"
        print_row(f"`{name}`", mean_and_error(cumulative), ratio(cumulative, peers[peer][0]), found)


@app.command()
def quadrature(rounds: int = size(40, 4), runs: int = size(24, 2), seed: int = 0) -> None:
    """UCB on the integrated posterior reads a random environment."""
    entry, fit = PROBLEMS["quadrature"], suggestions.quadrature_model
    policies = {name: entry.policies[name] for name in ("ids", "ids-logdet")} | {
        f"ucb, β = {beta}": on_box(suggestions.by_ucb, fit, design=2, beta=beta) for beta in (2, 4)
    }
    entry = entry._replace(policies=policies, rounds=rounds, runs=runs)
    cumulative, simple = zip(*(regrets(entry, name, seed, fit) for name in policies), strict=True)
    print_regrets("Cumulative regret", dict(zip(policies, cumulative, strict=True)), header=True)
    print_regrets(
        "Simple regret × 1,000", dict(zip(policies, 1000 * np.array(simple), strict=True))
    )


@app.command()
def laser(rounds: int = size(50, 9), runs: int = size(10, 2), seed: int = 0) -> None:
    """The regret counts from after the initial design, which all policies share."""
    results = played(
        PROBLEMS["laser-continuous"]._replace(rounds=rounds, runs=runs, batch=runs), seed
    )
    print_regrets("`laser-continuous`", final_regrets(results, after=7), header=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
