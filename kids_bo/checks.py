"""Input checks for the front doors. Each error says what was expected, what came and what to do."""

import difflib
import math
import operator
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

# The relative rounding errors to allow in input, a few units in the last place of each type.
FLOAT32_ROUNDING = 3e-7
FLOAT64_ROUNDING = 1e-14
# Probabilities may miss a sum of 1 by this much, as those in float32 do.
SUM_TOLERANCE = 1e-5


class InputError(ValueError):
    """Input that we refuse. The command prints its message without a traceback."""


class Unsupported(InputError):
    """A request that is well formed, but that the readings so far do not support."""


class UnknownKeyword(InputError, TypeError):
    """A keyword that a call does not take. Python raises a `TypeError` for those."""


class MissingExtra(InputError, ImportError):
    """An optional library is not installed."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"This needs the {name} extra ({error}). Install it: pip install 'kids-bo[{name}]'"
        ) from error


@contextmanager
def located(place: str) -> Iterator[None]:
    """Prefix the refusals raised inside with the place that they concern."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    """Return `value` if it is among `options`; otherwise list them and name the nearest."""
    if isinstance(value, str) and value in options:
        return value
    meant = nearest(value, options, likeness=0)
    raise InputError(
        f"Unknown {name} {value!r}; did you mean {meant!r}? Choose from: {', '.join(options)}."
    )


def listed(names: Iterable[Any], most: int = 12) -> str:
    """Spell the first few names, for an error."""
    spelt = [repr(name)[:60] for name in names]
    if len(spelt) > most:
        spelt[most:] = ["..."]
    return ", ".join(spelt) or "nothing"


def named(
    where: str, value: Any, required: Collection[str], allowed: Collection[str] | None = None
) -> dict[str, Any]:
    """Return `value` as a dict with all `required` names, and no others than `allowed` if given."""
    if not hasattr(value, "keys"):
        raise InputError(
            f"{where} must map names to values, but got {value!r:.80}. Pass a dict"
            + (f" with {listed(required)}" if required else "")
            + " (in TOML, a table)."
        )
    result = dict(value)
    for name in required:
        if name not in result:
            misspelt = nearest(name, [other for other in result if other not in required])
            raise InputError(
                f"{where} has no value for {name!r}. It has {listed(result)}"
                + (f"; did you mean {name!r} for {misspelt!r}?" if misspelt else ". Add it.")
            )
    for name in result:
        if not isinstance(name, str) or not name:
            raise InputError(f"The names in {where} must be text, but got {name!r}. Rename it.")
        if allowed is not None and name not in allowed:
            meant = nearest(name, allowed)
            raise InputError(
                f"{where} has the unknown name {name!r}"
                + (f"; did you mean {meant!r}?" if meant else ".")
                + f" Choose from: {listed(allowed)}."
            )
    return result


def nearest(name: Any, options: Iterable[Any], likeness: float = 0.6) -> Any:
    """Return the option that is spelt most like `name`, if it is alike enough."""
    spellings = {str(option).lower(): option for option in options}
    matches = difflib.get_close_matches(str(name).lower(), spellings, n=1, cutoff=likeness)
    return spellings[matches[0]] if matches else None


def scalar(name: str, value: Any) -> float:
    """Return one number of any numeric type as a `float`, which is NaN for `None`."""
    try:
        if not isinstance(value, str | bytes):
            return float(_plain(value.item() if hasattr(value, "item") else value))
    except (TypeError, ValueError, RuntimeError, OverflowError):
        pass
    raise InputError(f"{name} must be one number, but got {value!r:.80}. Convert it to a float.")


def finite(name: str, value: Any) -> float:
    """Return one finite number of any numeric type as a `float`."""
    if not math.isfinite(result := scalar(name, value)):
        raise InputError(f"{name} must be finite, but got {value!r}. Correct it.")
    return result


def integer(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Return `value` as an `int` between `least` and `most`."""
    try:
        if least <= operator.index(value) <= most:
            return operator.index(value)
    except TypeError:
        pass
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    raise InputError(f"{name} must be an integer {span}, but got {value!r}.")


def number(name: str, value: Any, least: float = 0.0, *, strict: bool = False) -> float:
    """Return `value` as a finite `float` of at least `least`, or above it if `strict`."""
    try:
        result = float(value)
    except (TypeError, ValueError, RuntimeError):
        result = math.nan
    if math.isfinite(result) and (result > least if strict else result >= least):
        return result
    span = "above" if strict else "of at least"
    raise InputError(f"{name} must be a finite number {span} {least:g}, but got {value!r}.")


def probability(name: str, value: Any) -> float:
    """Return `value` as a `float` above 0 and at most 1."""
    if (result := number(name, value, strict=True)) > 1:
        raise InputError(f"{name} must be a probability, but got {value!r}. Pass at most 1.")
    return result


def distribution(name: str, value: Any, size: int) -> Tensor:
    """Return `value` as `(size,)` probabilities, whose sum must be 1 up to rounding."""
    result = variances(name, value, (size,)).detach()
    total = float(result.sum())
    if abs(total - 1) > SUM_TOLERANCE:
        raise InputError(f"{name} must sum to 1, but they sum to {total:g}. Divide them by that.")
    return result / total


def seed(value: Any) -> int:
    """Return `value` as a seed. `None` draws one from torch's global generator."""
    if value is None:
        return int(torch.randint(2**31, ()))
    return integer("seed", value, 0, 2**63 - 1)


def device(value: Any, here: bool = True) -> str:
    """Return the name of a device, which with `here` must compute in float64 in this process."""
    try:
        name = str(torch.device(value))
        if here:
            torch.ones((), dtype=torch.float64, device=name).item()
    # Each backend has its own way to say that it is absent.
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f"device must be one on which torch computes in float64, but got {value!r} "
            f"({str(error).splitlines()[0]:.80}). Pass 'cpu', or 'cuda' with a CUDA build of torch."
        ) from error
    return name


def flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, but got {value!r}. Pass one of them.")
    return bool(value)


def tensor(name: str, value: Any, *shapes: tuple[int | str, ...]) -> Tensor:
    """Return `value` as a finite float64 tensor.

    Args:
        name: The argument's name, for errors.
        value: Anything that `torch.as_tensor` takes.
        shapes: The shapes allowed, or any if none is given. An integer is an exact size, a string
            names a free size, and a leading `"..."` stands for any batch dimensions.
    """
    try:
        result = torch.as_tensor(_plain(value), dtype=torch.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{name} must be a tensor of numbers ({error}). Remove or replace the other entries."
        ) from error
    if shapes:
        shaped(name, result, *shapes)
    # One sum is quicker than a test of each entry.
    if not math.isfinite(result.sum().item()):
        refuse(name, result, ~result.isfinite(), "be finite")
    return result


def variances(name: str, value: Any, *shapes: tuple[int | str, ...]) -> Tensor:
    """Return `value` as a finite float64 tensor with no negative entry."""
    result = tensor(name, value, *shapes)
    refuse(name, result, result < 0, "not be negative")
    return result


def indices(
    name: str, value: Any, size: int, *shapes: tuple[int | str, ...], least: int = 0
) -> Tensor:
    """Return `value` as a long tensor of indices below `size`."""
    # Policies check their actions in each round, so sound indices take a quick path.
    if isinstance(value, Tensor) and value.dtype == torch.long and value.shape in shapes:
        kept = value.clamp(least, size - 1)
        if kept.equal(value):
            return kept
    result = tensor(name, value, *shapes)
    wrong = result != result.round().clamp(least, size - 1)
    refuse(name, result, wrong, f"be integers from {least} to {size - 1}")
    return result.long()


def columns(name: str, value: Any, d: int) -> list[int]:
    """Return `value` as a list of one or more distinct columns of `d`."""
    result = indices(name, value, d, ("columns",)).tolist()
    if not result or len(set(result)) < len(result):
        raise InputError(
            f"{name} must list one or more distinct columns, but got {result}. Name each one once."
        )
    return result


def float_type(value: Any) -> torch.dtype:
    """Return the dtype in which to answer for an input."""
    return value.dtype if isinstance(value, Tensor) and value.is_floating_point() else torch.float64


def rounding(*values: Any) -> float:
    """Return the relative error to allow in checked input, which is larger in float32."""
    return FLOAT32_ROUNDING if any(map(_is_rounded_float32, values)) else FLOAT64_ROUNDING


def shaped(
    name: str, value: Tensor, *shapes: tuple[int | str, ...], remedy: str = "Reshape it."
) -> None:
    """Raise unless `value` has one of `shapes`, written as for `tensor`."""
    if value.shape not in shapes and not any(_fits(tuple(value.shape), shape) for shape in shapes):
        raise InputError(
            f"{name} must have shape {' or '.join(map(_spell, shapes))}, "
            f"but has shape {_spell(tuple(value.shape))}. {remedy}"
        )


def broadcastable(name: str, value: Tensor, other: Tensor) -> None:
    """Raise unless `value` broadcasts with `other`."""
    pairs = zip(value.shape[::-1], other.shape[::-1], strict=False)
    if not all(own == wanted or 1 in (own, wanted) for own, wanted in pairs):
        shaped(name, value, tuple(other.shape))


def refuse(name: str, values: Tensor, wrong: Tensor, rule: str) -> None:
    """Raise, naming the first entry of `values` at which `wrong` is set."""
    if wrong.any():
        index = wrong.nonzero()[0].tolist()
        place = f"{name}{index}" if index else "it"
        cell = f" (row {index[-2]}, column {index[-1]})" if len(index) > 1 else ""
        raise InputError(
            f"{name} must {rule}, but {place}{cell} is {values[tuple(index)].item():.12g}. "
            "Correct or remove it."
        )


def bounds(value: Any, width: int | str = "d") -> Tensor:
    """Return `value` as `2 x d` bounds whose lower row is nowhere above the upper."""
    result = tensor("bounds", value, (2, width)).detach().clone()
    integer("The number of columns in bounds", result.shape[-1], 1)
    for column, (lower, upper) in enumerate(result.T.tolist()):
        if lower > upper:
            raise InputError(
                f"bounds are reversed in column {column}: the lower bound {lower:g} is above the "
                f"upper bound {upper:g}. Put the lower bounds in row 0 and the upper in row 1."
            )
    return result


def _is_rounded_float32(value: Any) -> bool:
    """Return whether an array is in float32 and was rounded to fit.

    Numbers such as 3 or 0.25, which leave the last 6 of the 24 bits unused, are taken as exact.
    """
    if "float32" not in str(getattr(value, "dtype", "")):
        return False
    bits = torch.as_tensor(_plain(value)).frexp().mantissa * 2**24
    return bool((bits % 2**6 != 0).any())


def _plain(value: Any) -> Any:
    """Mend what torch refuses: `None`, lists of tensors, tables and reversed arrays."""
    if isinstance(value, list | tuple):
        return [_plain(entry.tolist() if hasattr(entry, "tolist") else entry) for entry in value]
    if hasattr(value, "to_numpy"):
        return value.to_numpy(copy=True)
    strides = getattr(value, "strides", None) or ()
    if any(stride < 0 for stride in strides):
        return value.copy()
    return math.nan if value is None else value


def _fits(actual: tuple[int, ...], shape: tuple[int | str, ...]) -> bool:
    if shape[:1] == ("...",):
        shape = shape[1:]
        actual = actual[max(len(actual) - len(shape), 0) :]
    return len(actual) == len(shape) and all(
        isinstance(wanted, str) or wanted == size
        for wanted, size in zip(shape, actual, strict=True)
    )


def _spell(shape: tuple[int | str, ...]) -> str:
    return f"({', '.join(map(str, shape))}{',' if len(shape) == 1 else ''})"
