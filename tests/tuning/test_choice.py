import math
from types import SimpleNamespace

import torch
from torch.testing import assert_close

from kids_bo.models.beliefs.drift import DriftGP, Fit
from kids_bo.models.data.series import Series
from kids_bo.tuning.deciding import choice


def model_of(X, y):
    rows = torch.arange(len(y))
    return DriftGP(Series(X, y, math.nan * y, 0 * rows, rows, rows.double()), Fit.initial(2, 1.0))


def test_the_gain_is_what_one_more_reading_teaches_about_each_rivals_lead(monkeypatch):
    X, y, candidates, seen = torch.rand(10, 2), torch.randn(10), torch.rand(6, 2), []
    monkeypatch.setattr(choice, "minimize_ratio", lambda *scores: seen.extend(scores) or scores[0])
    model = model_of(X, y)
    task, found = SimpleNamespace(policy="ids", drift="model", beta=7), model.at(candidates)
    choice.Rule(task, SimpleNamespace(model=model, generator=None)).pick(found)
    greedy = found.mean.argmax().view(1)

    def doubt(model):
        return model.difference_variance(model.at(candidates), model.at(candidates[greedy]))

    after = [doubt(model_of(torch.vstack([X, x]), torch.cat([y, y[:1]]))) for x in candidates]
    drops = (doubt(model) / torch.stack(after)).log().index_fill(1, greedy, 0)
    assert_close(seen[0], (found.mean + (7 * doubt(model)).sqrt()).max() - found.mean)
    assert_close(seen[1], drops.mean(dim=-1) / 2, rtol=1e-5, atol=1e-7)
