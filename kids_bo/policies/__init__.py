"""Ask-and-tell learners on games with finitely many actions, batched over independent runs.

| Symbol | Meaning |
|---|---|
| `runs` | The number of independent copies of the game, which are played together |
| `k`, `d`, `m` | The numbers of actions, of unknowns and of readings that one action gives |
| `beta` | The squared confidence radius, in standard deviations |
| `now` | What a policy believes in the present round |
| greedy action | The action of the largest estimated reward |
"""

from kids_bo.policies.asymptotic import AsymptoticIDS
from kids_bo.policies.bayesian import BayesianIDS, ThompsonSampling
from kids_bo.policies.centred import BOSE, SemiTS
from kids_bo.policies.contextual import ContextualIDS
from kids_bo.policies.dueling import OnePointIDS, TwoPointIDS
from kids_bo.policies.glb.ecolog import ECOLog
from kids_bo.policies.glb.optimistic import GLMUCB, OFUGLB, EllipsoidUCB
from kids_bo.policies.greedy import ExploreThenCommit, Greedy
from kids_bo.policies.ids import IDS
from kids_bo.policies.maxinp import MaxInP
from kids_bo.policies.optimistic import EI, UCB
from kids_bo.policies.snapshot import Snapshot
from kids_bo.policies.solid import SOLID
from kids_bo.policies.sweeping import GCB, PEGE

__all__ = [
    "BOSE",
    "EI",
    "GCB",
    "GLMUCB",
    "IDS",
    "OFUGLB",
    "PEGE",
    "SOLID",
    "UCB",
    "AsymptoticIDS",
    "BayesianIDS",
    "ContextualIDS",
    "ECOLog",
    "EllipsoidUCB",
    "ExploreThenCommit",
    "Greedy",
    "MaxInP",
    "OnePointIDS",
    "SemiTS",
    "Snapshot",
    "ThompsonSampling",
    "TwoPointIDS",
]
