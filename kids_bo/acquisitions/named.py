"""IDS for the common kinds of feedback."""

from torch import Tensor

from kids_bo.acquisitions.base import BaseIDS
from kids_bo.models.functional import Functional


class KernelizedIDS(BaseIDS):
    """IDS for readings of the objective itself (Kirschner 2021, §8.2.2).

    Calling it gives `-log(gap² / gain)`, so BoTorch's optimizers find deterministic IDS, and
    `optimize_ids` draws from the randomized rule. It searches for the greedy and the most
    optimistic point when it is built, so build a new one after each change to the model.

    Args:
        model: A BoTorch GP with one outcome, or with a transform that leaves one.
        bounds: `2 x d` box to search.
        choices: `k x d` points to search, instead of the whole box.
        beta: Squared confidence radius. Larger explores more.
        gain: `"logdet"` values all information, and is the default for this class. `"directed"`
            values what is learned about how the most optimistic points compare with `greedy`.
        noise: The noise variance of a new reading: a number, or a function from `... x d` points
            to `...` variances. The default is the model's.
        posterior_transform: For example `ScalarizedPosteriorTransform(torch.tensor([-1.0]))`,
            to minimize.
        X_pending: `n x d` points whose readings are still to come. They add information, and
            leave the mean as it is.
        seed: Seeds the searches. `None` draws a seed from torch's global generator.
        inequality_constraints, fixed_features, fixed_features_list: As for BoTorch's optimizers,
            which do not hand them on. Pass them here too, so that `greedy` is feasible.
    """

    _default_gain = "logdet"


class DuelingIDS(BaseIDS):
    """IDS for differences of two readings (Kirschner 2021, Algorithm 9).

    A point `X` stands for the duel of `greedy` against `X`, which costs the gaps of both. The
    challenger may be `greedy` itself, when no duel is worth its cost.

    The arguments are those of `KernelizedIDS`. `gain` defaults to `"directed"`, and `noise` is
    that of the difference.
    """

    def _feedback(self, X: Tensor) -> Functional:
        return self._reward(self._greedy) - self._reward(X)

    def _gaps(self, means: Tensor) -> Tensor:
        return super()._gaps(means) + super()._gaps(self._greedy_mean)
