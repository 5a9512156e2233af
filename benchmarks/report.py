"""Markdown tables of ratios to a peer, for all benchmarks."""

import numpy as np
from numpy.typing import ArrayLike

from kids_bo.experiments import Results
from kids_bo.experiments.catalogue.entry import Entry
from kids_bo.experiments.running.sweep import Sweep


def mean_and_error(values: ArrayLike, digits: int = 1) -> str:
    values = np.asarray(values)
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"


def ratio(ours: ArrayLike, peers: ArrayLike) -> str:
    """Return the ratio of the means of paired runs, with the delta method's standard error."""
    ours, peers = np.asarray(ours), np.asarray(peers)
    if peers.mean() == 0:
        return "none, since the peer has 0"
    value = ours.mean() / peers.mean()
    return mean_and_error(value + (ours - value * peers) / peers.mean(), 3 if value < 0.1 else 2)


def played(entry: Entry, seed: int) -> Results:
    return Sweep(seed).play([entry])[0]


def final_regrets(results: Results, after: int = 0) -> dict[str, np.ndarray]:
    """Return each policy's regret in each run, from round `after + 1` to the last."""
    table = results.regret.pivot(index=["policy", "run"], columns="round", values="regret")
    regret = table.iloc[:, -1] - (table[after] if after else 0)
    return {policy: regret[policy].to_numpy() for policy in results.summary.index}


def print_row(*cells: object, header: bool = False) -> None:
    print("\n" * header + "| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|---" * len(cells) + "|")


def print_regrets(name: str, regrets: dict[str, np.ndarray], header: bool = False) -> None:
    """Print a row of regrets, and the ratio of `ids` to the best policy that is not IDS."""
    if header:
        print_row(
            "Problem", *(f"`{policy}`" for policy in regrets), "`ids` / best peer", header=True
        )
    peers = [regret for policy, regret in regrets.items() if not policy.startswith("ids")]
    best = min(peers, key=np.mean)
    print_row(name, *map(mean_and_error, regrets.values()), ratio(regrets["ids"], best))
