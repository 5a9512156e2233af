"""Finds the knobs that do nothing, by comparing the evidence for models without them."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.condensing import condensed
from kids_bo.models.fitting.newton import improved, log_evidence

# Each model that is compared has at most so many rows, and so many steps of Newton's method.
ROWS, NEWTON_STEPS = 200, 6
# Each round drops this share of the knobs that are left, and at least one.
DROPPED = 0.25
# In logs of the odds: what it takes to call knobs idle, and to stop looking for more.
CONVINCING, HOPELESS = 5.0, 10.0


def idle_columns(model: DriftBelief) -> Tensor:
    """Mark the `d` columns that the readings show not to matter. Too few readings mark none."""
    d = model.series.X.shape[-1]
    model = improved(DriftBelief(condensed(model.series, ROWS), model.fit), NEWTON_STEPS)
    columns = best_columns = torch.arange(d)
    best_odds = log_evidence(model) + CONVINCING
    while len(columns) > 1:
        kept = _most_relevant(model)
        model, columns = improved(_restricted(model, kept), NEWTON_STEPS), columns[kept]
        # Among many subsets, one fits by chance. So each size of subset has the same prior.
        log_subsets = math.log(math.comb(d, len(columns)))
        odds = log_evidence(model) - log_subsets
        if odds > best_odds:
            best_odds, best_columns = odds, columns
        elif odds < best_odds - HOPELESS - log_subsets:
            break
    return ~torch.isin(torch.arange(d), best_columns)


def _most_relevant(model: DriftBelief) -> Tensor:
    """Return the columns to keep in a round: those whose readings span the most lengthscales."""
    per_unit = model.fit.settings.values.metric.norm(dim=-1)
    spans = per_unit * model.series.X.std(dim=0, correction=0)
    count = int((1 - DROPPED) * len(spans))
    return spans.argsort(descending=True)[:count].sort().values


def _restricted(model: DriftBelief, kept: Tensor) -> DriftBelief:
    """Return the model of some columns, with their hyperparameters as they are."""
    fit = replace(model.fit, settings=model.fit.settings.restricted(kept))
    return DriftBelief(model.series._replace(X=model.series.X[:, kept]), fit)
