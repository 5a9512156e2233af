"""What a learner may know about a problem with finitely many actions."""

from kids_bo.games.kernel import kernel_features
from kids_bo.games.linear import LinearGame

__all__ = ["LinearGame", "kernel_features"]
