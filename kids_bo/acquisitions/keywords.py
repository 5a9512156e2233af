"""Tells what to do about the keywords that BoTorch's acquisitions take, and ours do not."""

from collections.abc import Collection, Iterable

from kids_bo import checks

_NO_INCUMBENT = (
    "Leave it out: IDS finds the best point from the model. Pass bounds= if you have not."
)
_NO_SAMPLES = "Leave it out: IDS draws no samples."
_COST = "Pass a model or a function of the points as cost_model=."
_FIDELITY = "Pass the fidelities that count as target_fidelities={column: value}."
_INDICATOR = "Leave it out: IDS computes the chance that a constraint holds."
CURES = {
    **dict.fromkeys(["best_f", "X_baseline", "prune_baseline", "current_value"], _NO_INCUMBENT),
    **dict.fromkeys(["sampler", "inner_sampler", "num_fantasies", "cache_root"], _NO_SAMPLES),
    **dict.fromkeys(["eta", "fat", "tau_max", "tau_relu"], _INDICATOR),
    **dict.fromkeys(["cost", "cost_aware_utility"], _COST),
    **dict.fromkeys(["project", "expand"], _FIDELITY),
    **dict.fromkeys(["feedback", "reward"], "It sets that itself. Use FunctionalIDS for your own."),
    "candidate_set": "Pass the points to choose among as choices=.",
    "pref_model": "Pass it as the first argument, or as model=.",
    "previous_winner": "Pass the point to compare with as X_pending.",
    "nonlinear_inequality_constraints": "Pass feasible points as choices=, or model the "
    "constraint as an outcome and pass constraints=.",
}


def refuse_keywords(caller: str, unknown: Iterable[str], known: Collection[str]) -> None:
    complaints = []
    for name in unknown:
        meant = checks.nearest(name, known)
        hint = f"Did you mean {meant}=?" if meant else f"Choose from: {', '.join(known)}."
        complaints.append(f"{caller} takes no {name}=. {CURES.get(name, hint)}")
    if complaints:
        raise checks.UnknownKeyword(" ".join(complaints))
