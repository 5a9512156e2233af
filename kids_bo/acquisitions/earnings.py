"""What a point earns: its reward, at the target fidelity, where it is feasible."""

from collections.abc import Callable, Mapping

from torch import Tensor

from kids_bo import checks
from kids_bo.acquisitions.feasibility import Feasibility
from kids_bo.acquisitions.search.region import Cuts
from kids_bo.models.beliefs.moments import Belief, Comparison, Predictor, compared_with
from kids_bo.models.functionals.base import AtPoints, Functional


class Earnings:
    """Takes the value that each fidelity column has when the reward is earned.

    Attributes:
        feasibility: `None` if all points are feasible.
    """

    def __init__(self, belief: Belief, reward: AtPoints, targets: Mapping[int, float]) -> None:
        self._belief, self._reward, self.targets = belief, reward, targets
        self.feasibility: Feasibility | None = None

    def at_target(self, X: Tensor) -> Tensor:
        X = X.clone() if self.targets else X
        for column, value in self.targets.items():
            X[..., column] = value
        return X

    def reward(self, X: Tensor) -> Functional:
        return self._reward(self.at_target(X))

    def expected(self, X: Tensor, means: Tensor | None = None) -> Tensor:
        """Return what `... x d` points earn. The means of their rewards may be known already."""
        means = self._belief.mean(self.reward(X)).squeeze(-1) if means is None else means
        return self.feasibility.expected(self.at_target(X), means) if self.feasibility else means

    def compared_with(self, greedy: Tensor, predictor: Predictor) -> Callable[[Tensor], Comparison]:
        """Return a function that compares what points earn with what the greedy one does."""
        compare = compared_with(predictor, self.reward(greedy))
        if (feasibility := self.feasibility) is None:
            return lambda X: compare(self.reward(X))
        best = self.expected(greedy.unsqueeze(0))[0]
        return lambda X: feasibility.compared(self.at_target(X), compare(self.reward(X)), best)


def refuse_cuts_on(targets: Mapping[int, float], cuts: Cuts) -> None:
    """A point that meets a linear constraint at its own fidelity might not at the target."""
    normals, _ = cuts
    if tied := [column for column in targets if normals[:, column].any()]:
        raise checks.InputError(
            f"Linear constraints must leave out the fidelity columns, but one has {tied}. Limit "
            "the fidelities by the bounds, or pass feasible points as choices=."
        )
