"""Where one peak explains the readings best, reads a place at which its top may lie.

This is Thompson sampling. A narrow valley's variances are far from Gaussian, and IDS on them stays
put, while a draw of the top slides along the valley for as far as the readings leave open.
"""

import torch
from scipy.optimize import lsq_linear
from torch import Tensor

from kids_bo.tuning.deciding.situation import Situation

# A steepness so slight that it only decides where the peak is flat.
PULL = 1e-3


def toward_the_top(situation: Situation, box: Tensor) -> Tensor | None:
    """Return the next `1 x d` point in a `2 x d` box, if there is a peak and its draw is safe."""
    if not len(situation.best) or (belief := situation.peak) is None:
        return None
    top = belief.plausible_top(situation.generator())
    X = situation.admitted(box, highest_in(box, top, belief.peak.root, situation.best[0])[None])
    return X if len(X) else None


def highest_in(box: Tensor, top: Tensor, root: Tensor, anchor: Tensor) -> Tensor:
    """Minimize `|(x - top) @ root|` in a `2 x d` box. Of equals, take the nearest to an anchor."""
    result, is_free = top.clamp(*box), box[0] < box[1]
    if result.equal(top) or not is_free.any():
        return result
    terms = torch.cat([root, PULL * torch.eye(len(root), dtype=root.dtype)], dim=-1)
    wanted = torch.cat([top @ root, PULL * anchor]) - result[~is_free] @ terms[~is_free]
    ends = tuple(box[:, is_free].numpy())
    solution = lsq_linear(terms[is_free].T.numpy(), wanted.numpy(), ends, method="bvls")
    result[is_free] = torch.from_numpy(solution.x)
    return result
