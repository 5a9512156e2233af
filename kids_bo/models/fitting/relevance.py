"""Finds the knobs that do nothing, by comparing the evidence for models without them."""

import math

import torch
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftGP, Fit
from kids_bo.models.data.series import condensed
from kids_bo.models.fitting.newton import improved, log_evidence
from kids_bo.models.kernels import prior

ROWS, NEWTON_STEPS = 200, 6
# Each round drops this share of the knobs that are left, and at least one.
DROPPED = 0.25
# In logs of the odds: what it takes to call knobs idle, and to stop looking for more.
CONVINCING, HOPELESS = 5.0, 10.0


def idle_columns(model: DriftGP) -> Tensor:
    """Mark the `d` columns that the readings show not to matter. Too few readings mark none."""
    d = model.series.X.shape[-1]
    model = improved(DriftGP(condensed(model.series, ROWS), model.fit), NEWTON_STEPS)
    columns = chosen = torch.arange(d)
    best = log_evidence(model) + CONVINCING
    while len(columns) > 1:
        reach = model.values.metric.norm(dim=-1) * model.series.X.std(dim=0, correction=0)
        kept = reach.argsort(descending=True)[: int((1 - DROPPED) * len(columns))].sort().values
        model, columns = improved(_restricted(model, kept), NEWTON_STEPS), columns[kept]
        # Among many subsets, one fits by chance. So each size of subset has the same prior.
        odds = log_evidence(model) - math.log(math.comb(d, len(columns)))
        if odds > best:
            best, chosen = odds, columns
        elif odds < best - HOPELESS - math.log(math.comb(d, len(columns))):
            break
    return ~torch.isin(torch.arange(d), chosen)


def _restricted(model: DriftGP, kept: Tensor) -> DriftGP:
    """Return the model of some columns, with their hyperparameters as they are."""
    d, scalars = model.series.X.shape[-1], len(prior.SCALARS)
    means, spreads = prior.prior(d)
    raw = means + spreads * model.fit.scores
    matrix = raw[scalars:].view(d, d)[kept][:, kept]
    means, spreads = prior.prior(len(kept))
    scores = (torch.cat([raw[:scalars], matrix.flatten()]) - means) / spreads
    return DriftGP(model.series._replace(X=model.series.X[:, kept]), Fit(scores, model.fit.scale))
