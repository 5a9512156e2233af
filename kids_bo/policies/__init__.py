"""Ask-and-tell learners on games with finitely many actions, batched over independent runs."""

from kids_bo.policies.dueling import OnePointIDS, TwoPointIDS
from kids_bo.policies.ids import IDS
from kids_bo.policies.optimistic import EI, UCB

__all__ = ["EI", "IDS", "UCB", "OnePointIDS", "TwoPointIDS"]
