"""Formulas as text: what they mean, and what is refused."""

import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kids_bo import Tuner
from kids_bo.checks import InputError
from kids_bo.tuning.task.parser import Program

X, Y = 0.7, -1.9


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x - y - 2", X - Y - 2),
        ("x / y * 3", X / Y * 3),
        ("-x**2", -(X**2)),
        ("2**x**2", 2**X**2),
        ("y**-2 + 1e-3*x + .5", Y**-2 + 1e-3 * X + 0.5),
        ("hypot(x, y, 2) + abs(y)", math.hypot(X, Y, 2) + abs(Y)),
        ("min(x, y, 0) * max(x, 3)", Y * 3),
        ("sqrt(x) + log(x) - exp(y)", math.sqrt(X) + math.log(X) - math.exp(Y)),
        (" (`BPM:1 (µm)` +\n lambda) / σ", (5 + 6) / 7),
        (" + ".join(["x"] * 500), 500 * X),
    ],
)
def test_a_formula_means_what_python_would(text, expected):
    values = {"x": X, "y": Y, "BPM:1 (µm)": 5.0, "lambda": 6.0, "σ": 7.0}
    result = Program(text)({name: torch.tensor(value) for name, value in values.items()})
    assert float(result) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 + x.real", "character 5, 'x.real', attributes"),
        ("__import__(x).system(x)", "attributes"),
        ("2 * erf(x)", "character 5, 'erf(x)', the function 'erf' is unknown"),
        ("x^2", "Write a power as **"),
        ("x[0]", "character 2"),
        ("x if x else 1", "character"),
        ("sqrt(x, 2)", "takes one argument"),
        ("x +", "at its end"),
        ("", "at its end"),
        ("x ** 9**9**9", "beyond the limit"),
        ("x * (1 / 0)", "comes to inf"),
        ("x ** 1000", "beyond the limit"),
        ("x ** -1000", "beyond the limit"),
        ("`x``y` + 1", "two names lack an operator"),
        ("min(x)", "takes two or more arguments"),
        ("(" * 1000 + "x" + ")" * 1000, "nest"),
        ("-" * 5000 + "x", "nest"),
        ("x + " * 10**5, "limit is 10,000"),
        ("f + x", "names itself"),
        ("later + x", "only name earlier formulas"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_formula_is_refused_with_its_name_and_place(text, message):
    with pytest.raises(InputError, match=f"The formula 'f'.*{re.escape(message)}"):
        Tuner({"a": (0, 1)}, minimize="f", formulas={"f": text, "later": "f"})


@given(st.lists(st.sampled_from([*"x1e._+-*/(),` ", "**", "min", "abs", "0x1", "1j"])).map("".join))
def test_any_text_gives_a_number_or_a_refusal(text):
    try:
        program = Program(text)
    except InputError:
        return
    assert program(dict.fromkeys(program.names, torch.tensor(2.0))).shape == ()
