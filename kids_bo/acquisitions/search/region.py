"""A convex piece of a domain: a box, cut by linear constraints, with some columns fixed.

| Symbol | Shape | Meaning |
|---|---|---|
| `points` | `n x d` | In physical units |
| `unit` | `n x d` | The same in the unit box, with 0 in the fixed columns |
| `normals`, `levels` | `c x d`, `c` | The constraints `normals @ unit >= levels` |
| slack | `n x c` | By how far each of them holds |
"""

import warnings
from collections.abc import Callable, Mapping, Sequence

import torch
from botorch.generation import gen_candidates_scipy
from scipy.optimize import linprog
from torch import Tensor

from kids_bo import checks
from kids_bo.acquisitions.search.ascent import newton_ascent

Objective = Callable[[Tensor], Tensor]
Constraints = Sequence[tuple[Tensor, Tensor, float]]
# The `c x d` normals and `(c,)` levels of `normals @ x >= levels`.
Cuts = tuple[Tensor, Tensor]

# Slack in the unit box: for points that users give, perhaps in float32, and for our own.
GIVEN_SLACK, OWN_SLACK = 1e-6, 1e-12
# A climb ends when it can rise by no more than this share of the objective's spread.
TOLERANCE = 1e-6
# The most rounds in which points are projected onto the constraint that they break most.
PROJECTIONS = 200
# The fraction of a large multiple of a point's sum serves as a uniform random number.
SCRAMBLE = 97
# Past this many free columns, Hessians cost more than they save.
NEWTON_COLUMNS = 20
# The most steps of SciPy's optimizer, which then climbs instead.
SCIPY_STEPS = 200


class Region:
    """Takes and returns physical units, and works in the unit box."""

    def __init__(self, bounds: Tensor, cuts: Cuts, fixed: Mapping[int, float]) -> None:
        self._span = torch.where(bounds[1] > bounds[0], bounds[1] - bounds[0], bounds[0].abs())
        self._lower, self._upper = bounds.clone()
        for column, value in fixed.items():
            self._lower[column] = self._upper[column] = value
        self._width = self._upper - self._lower
        self._free = self._width > 0
        # Each constraint becomes `normal @ u >= level`, in which `normal` has length 1 or 0.
        normals, levels = cuts
        size = (normals * self._span).norm(dim=-1).clamp_min(1e-300)
        self._normals = normals * self._span / size.unsqueeze(-1)
        self._levels = (levels - normals @ self._lower) / size
        self._centre = self._find_centre() if len(levels) else torch.full_like(self._lower, 0.5)

    @property
    def is_empty(self) -> bool:
        return bool(self._centre.isnan().any())

    def contains(self, points: Tensor) -> Tensor:
        slack = GIVEN_SLACK * self._span
        boxed = (points >= self._lower - slack) & (points <= self._upper + slack)
        return boxed.all(dim=-1) & (self._slack(self._unit(points)) >= -GIVEN_SLACK).all(dim=-1)

    def spread(self, unit: Tensor) -> Tensor:
        """Map `n x d` points that fill the unit box to points that fill the region."""
        given = unit * self._free
        retracted = self._retracted(given)
        was_outside = (retracted != given).any(dim=-1, keepdim=True)
        # Those points now heap on the faces. Moving each a random way toward the centre spreads
        # them out, and the root makes that even in volume.
        uniform = (SCRAMBLE * unit.sum(dim=-1, keepdim=True)).frac()
        inside = self._centre.lerp(retracted, uniform ** (1 / unit.shape[-1]))
        return self._physical(torch.where(was_outside, inside, retracted))

    def nearby(self, points: Tensor, unit_steps: Tensor | float = 0.0) -> Tensor:
        """Return feasible points near `points`, after steps that are measured in the unit box."""
        return self._physical(self._retracted((self._unit(points) + unit_steps).clamp(0, 1)))

    @torch.enable_grad()
    def climb(self, objective: Objective, starts: Tensor, spread: float) -> Tensor:
        """Climb from `n x d` starts, on an objective whose values differ by about `spread`."""
        free = self._free
        if not free.any():
            return starts
        directions = self._width.diag()[free]

        def of_free(unit: Tensor) -> Tensor:
            return objective(torch.addmm(self._lower, unit, directions))

        peaks = self._unit(starts).clamp(0, 1)
        binding = self._constraints_on_the_free()
        if binding or len(directions) > NEWTON_COLUMNS:
            peaks[:, free] = _scipy_ascent(lambda u: of_free(u) / spread, peaks[:, free], binding)
        else:
            peaks[:, free] = newton_ascent(of_free, peaks[:, free], TOLERANCE * spread)
        return self._physical(self._retracted(peaks))

    def _constraints_on_the_free(self) -> Constraints:
        """Return, in BoTorch's form, the constraints that involve a free column."""
        normals = self._normals[:, self._free]
        columns = torch.arange(normals.shape[-1], device=normals.device)
        pairs = zip(normals, self._levels.tolist(), strict=True)
        return [(columns, normal, level) for normal, level in pairs if normal.any()]

    def _unit(self, points: Tensor) -> Tensor:
        return torch.where(self._free, (points - self._lower) / self._width, 0.0)

    def _physical(self, unit: Tensor) -> Tensor:
        return self._lower.lerp(self._upper, unit).clamp(self._lower, self._upper)

    def _slack(self, unit: Tensor) -> Tensor:
        return (unit * self._free) @ self._normals.mT - self._levels

    def _retracted(self, unit: Tensor) -> Tensor:
        """Project points onto the constraints, and move what still breaks one toward the centre."""
        if not len(self._levels):
            return unit
        normals = self._normals * self._free
        # Else a thin region, as between opposed inequalities, would collapse to its centre.
        for _ in range(PROJECTIONS):
            slack, worst = self._slack(unit).min(dim=-1)
            if (slack >= -OWN_SLACK).all():
                return unit
            # A column that is pressed against the box cannot help.
            push = normals[worst] * torch.where(normals[worst] > 0, unit < 1, unit > 0)
            step = push / push.square().sum(dim=-1, keepdim=True).clamp_min(1e-300)
            unit = (unit - slack.clamp_max(0).unsqueeze(-1) * step).clamp(0, 1)
        return self._pulled_inside(unit)

    def _pulled_inside(self, unit: Tensor) -> Tensor:
        """Move points straight toward the centre, until they meet all constraints."""
        slack, room = self._slack(unit), self._slack(self._centre)
        share = torch.where(slack < -OWN_SLACK, room / (room - slack), 1.0).clamp(0, 1)
        return self._centre.lerp(unit, share.amin(dim=-1, keepdim=True))

    def _find_centre(self) -> Tensor:
        """Return the centre of the largest ball inside, or NaN if nothing is feasible."""
        # The unknowns are the centre and the radius, and each face must be a radius away.
        faces = self._free.diag()[self._free].to(self._normals)
        normals = torch.cat([self._normals * self._free, faces, -faces])
        levels = torch.cat([self._levels, 0 * faces.sum(dim=-1), -faces.sum(dim=-1)])
        rows = torch.cat([-normals, normals.norm(dim=-1, keepdim=True)], dim=-1)
        radius_only = [0] * len(self._free) + [-1]
        result = linprog(radius_only, rows.tolist(), (-levels).tolist(), bounds=(0, 1))
        if not result.success:
            return torch.full_like(self._lower, torch.nan)
        return self._lower.new_tensor(result.x[:-1]) * self._free


def _scipy_ascent(objective: Objective, starts: Tensor, constraints: Constraints) -> Tensor:
    """Climb from `n x d` starts in the unit box."""
    # A line search that ends on rounding error still leaves a good point. BoTorch warns of it past
    # all filters, so the warning has to be caught.
    with warnings.catch_warnings(record=True):
        peaks, _ = gen_candidates_scipy(
            starts.unsqueeze(-2),
            lambda unit: objective(unit.squeeze(-2)),
            lower_bounds=0.0,
            upper_bounds=1.0,
            inequality_constraints=constraints,
            options={"maxiter": SCIPY_STEPS},
        )
    return peaks.squeeze(-2)


def cuts_of(inequalities: Constraints, equalities: Constraints, bounds: Tensor) -> Cuts:
    """Take BoTorch's linear constraints. An equality is two opposed inequalities."""
    above = _dense("inequality_constraints", ">=", inequalities, bounds)
    level = _dense("equality_constraints", "==", equalities, bounds)
    normals, levels = (
        torch.cat([one, both, -both]) for one, both in zip(above, level, strict=True)
    )
    return normals, levels


def _dense(argument: str, relation: str, constraints: Constraints, bounds: Tensor) -> Cuts:
    d = bounds.shape[-1]
    normals, levels = bounds.new_zeros(len(constraints), d), bounds.new_zeros(len(constraints))
    for row, constraint in enumerate(constraints):
        name = f"{argument}[{row}]"
        if not isinstance(constraint, tuple | list) or len(constraint) != 3:
            raise checks.InputError(
                f"{name} must be a tuple (indices, coefficients, rhs), but got {constraint!r}. "
                f"Pass a list of such, each meaning sum(coefficients * x[indices]) {relation} rhs."
            )
        indices = checks.indices(f"{name}'s indices", constraint[0], d, least=-d)
        remedy = "List columns of one point: constraints across a batch are not supported."
        checks.shaped(f"{name}'s indices", indices, ("columns",), remedy=remedy)
        coefficients = checks.tensor(f"{name}'s coefficients", constraint[1], (len(indices),))
        normals[row].index_add_(0, indices.to(bounds.device) % d, coefficients.to(bounds))
        levels[row] = checks.tensor(f"{name}'s rhs", constraint[2], ())
    return normals, levels
