"""Information-directed sampling for Bayesian optimization.

The public names are those in `__all__`, here and in `kids_bo.acquisitions`, `models`, `games`,
`policies`, `problems`, `tuning`, `experiments` and `ids`, and in the modules `xopt`, `ax` and
`optuna` of `integrations`. `Tuner` loads on first use, so that the command starts fast.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kids_bo.tuning import Tuner

__all__ = ["Tuner"]


def __getattr__(name: str) -> Any:
    if name != "Tuner":
        raise AttributeError(f"module 'kids_bo' has no attribute {name!r}")
    from kids_bo.tuning import Tuner

    return Tuner
