"""Gradient readings from single values under drift."""

from torch import Tensor

from kids_bo import checks


def one_point_gradient(Y: Tensor, directions: Tensor, radius: Tensor | float) -> Tensor:
    """Estimate the gradient at each point `X` from one reading at `X + radius * direction`.

    The estimate is `d Y direction / radius` (Kirschner 2021, §8.2.5, which omits the direction).
    Its mean is the gradient of `f` averaged over the ball of that radius, under any drift that is
    fixed before the direction is drawn. Its noise grows with the size of `Y`, so subtract
    something known beforehand, such as the previous reading.

    Args:
        Y: `n x 1` readings.
        directions: `n x d` uniformly random unit vectors, as from BoTorch's `sample_hypersphere`.
        radius: The size of the step, in the units of `X`: a number, or one for each column.

    Returns:
        `n x d` estimates, to be the `dY` of a `GradientGP`.
    """
    directions = checks.tensor("directions", directions, ("n", "d"))
    n, d = directions.shape
    lengths = directions.norm(dim=-1)
    checks.refuse("The directions' lengths", lengths, (lengths - 1).abs() > 1e-5, "be 1")
    radius = checks.tensor("radius", radius, (), (d,)).to(directions)
    checks.refuse("radius", radius, radius <= 0, "be positive")
    return d * checks.tensor("Y", Y, (n, 1)) * directions / radius
