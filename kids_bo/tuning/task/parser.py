"""Turns the text of a formula into steps on a stack of tensors. The text is never executed.

Python's own parser finds the structure. It sees the text with each name blanked out by as many
underscores, so a name may be a keyword or hold any character, and each column stays where it was.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo import checks

# These two keep the parser's time and recursion small.
MAX_LENGTH = 10_000
MAX_DEPTH = 40
# A larger constant power overflows for all but numbers near 1, so it is taken for a mistake.
MAX_POWER = 100
# An error quotes so many characters, from the place of the mistake on.
QUOTED = 24

OPERATORS: dict[type, Callable[..., Tensor]] = {
    ast.Add: torch.add,
    ast.Sub: torch.sub,
    ast.Mult: torch.mul,
    ast.Div: torch.div,
    ast.Pow: torch.pow,
    ast.USub: torch.neg,
    ast.UAdd: torch.positive,
}
# The functions of one argument, as torch names them, and those of two or more.
OF_ONE = ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh")
OF_SEVERAL = {"hypot": torch.hypot, "min": torch.minimum, "max": torch.maximum}
# A number, a name in backticks, or a plain name.
WORD = re.compile(r"(?P<number>(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)|`[^`]+`|[^\W\d]\w*")
# A character that no formula has, once its names are blanked out.
STRANGER = re.compile(r"[^0-9eE_.+\-*/(), ]")
GRAMMAR = (
    f"Use numbers, names, + - * / ** and {', '.join([*OF_ONE, *OF_SEVERAL])}, with backticks "
    "around an awkward name."
)


class Operation(NamedTuple):
    function: Callable[..., Tensor]
    operands: int  # How many values it takes off the stack.


# A step pushes a name's value or a constant, or replaces the topmost values by a result.
Step = str | Tensor | Operation


class Program:
    """A parsed formula.

    Attributes:
        names: The names that it reads, in order of appearance.
    """

    def __init__(self, text: str) -> None:
        self._steps = _Parser(text).steps
        self.names = tuple(dict.fromkeys(step for step in self._steps if isinstance(step, str)))

    def __call__(self, values: Mapping[str, Tensor]) -> Tensor:
        stack: list[Tensor] = []
        for step in self._steps:
            if isinstance(step, Operation):
                operands = stack[-step.operands :]
                stack[-step.operands :] = [step.function(*operands)]
            elif isinstance(step, str):
                stack.append(values[step])
            else:
                stack.append(step)
        return stack[0]


class _Parser:
    """Finds the `steps` of a text, or raises an error that says where it goes wrong."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise checks.InputError(
                f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. Split it into "
                "several formulas."
            )
        self._text = text.strip()
        self._names: dict[int, str] = {}  # By the column at which each begins.
        self.steps: list[Step] = []
        blanked = WORD.sub(self._blanked, self._text)
        on_one_line = re.sub(r"\s", " ", blanked)
        self._add(self._tree(on_one_line), depth=0)

    def _blanked(self, word: re.Match[str]) -> str:
        """Note a name, and return underscores in its place. A number stays as it is."""
        if word["number"]:
            return word[0]
        self._names[word.start()] = word[0].strip("`")
        return "_" * len(word[0])

    def _tree(self, blanked: str) -> ast.expr:
        if stranger := STRANGER.search(blanked):
            remedy = "Write a power as **." if stranger[0] == "^" else GRAMMAR
            raise self._refusal(stranger.start(), f"{stranger[0]!r} has no meaning", remedy)
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(blanked, mode="eval").body
        except SyntaxError as error:
            column = error.offset - 1 if error.offset else len(blanked)
            raise self._refusal(column, error.msg) from None
        except (RecursionError, MemoryError):
            raise self._too_deep(0) from None

    def _add(self, node: ast.expr, depth: int) -> None:
        """Add the steps that leave a node's value on the stack."""
        if depth > MAX_DEPTH:
            raise self._too_deep(node.col_offset)
        match node:
            case ast.Constant(value=int() | float()):
                self._add_constant(node, float(self._text[node.col_offset : node.end_col_offset]))
            case ast.Name():
                self.steps.append(self._name(node))
            case ast.UnaryOp(op, operand):
                self._add(operand, depth + 1)
                self._apply(node, Operation(OPERATORS[type(op)], 1))
            case ast.BinOp(op=op) if type(op) in OPERATORS:
                self._add_chain(node, depth)
            case ast.Call(func=ast.Name() as name, args=operands, keywords=[]):
                operation = self._function(name, len(operands))
                for operand in operands:
                    self._add(operand, depth + 1)
                self._apply(node, operation)
            case ast.Attribute() | ast.Call(func=ast.Attribute()):
                raise self._refusal(node.col_offset, "attributes are not allowed")
            case _:
                raise self._refusal(node.col_offset, "this is no arithmetic")

    def _add_chain(self, node: ast.expr, depth: int) -> None:
        """Add `a + b - c ...` at one depth. It is a deep tree to Python, but not to its writer."""
        links = []
        while isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
            links.append(node)
            node = node.left
        self._add(node, depth + 1)
        for link in reversed(links):
            self._add(link.right, depth + 1)
            if isinstance(link.op, ast.Pow):
                self._check_power(link.right)
            self._apply(link, Operation(OPERATORS[type(link.op)], 2))

    def _check_power(self, node: ast.expr) -> None:
        """Refuse the exponent that was just added, if it is a constant beyond the limit."""
        power = self.steps[-1]
        if isinstance(power, Tensor) and abs(power) > MAX_POWER:
            problem = f"the power {float(power):g} is beyond the limit of {MAX_POWER}"
            raise self._refusal(node.col_offset, problem, "Lower it.")

    def _name(self, node: ast.Name) -> str:
        # Once they are blanked out, two names that touch look like one to Python.
        later_columns = range(node.col_offset + 1, node.col_offset + len(node.id))
        if self._names.keys() & later_columns:
            raise self._refusal(node.col_offset, "two names lack an operator between them")
        return self._names[node.col_offset]

    def _function(self, node: ast.Name, count: int) -> Operation:
        name = self._name(node)
        if name in OF_ONE and count == 1:
            return Operation(getattr(torch, name), 1)
        if name in OF_SEVERAL and count > 1:
            return Operation(partial(_reduced, OF_SEVERAL[name]), count)
        if name not in OF_ONE and name not in OF_SEVERAL:
            raise self._refusal(node.col_offset, f"the function {name!r} is unknown")
        wanted = "one argument" if name in OF_ONE else "two or more arguments"
        problem = f"{name} takes {wanted}, but got {count}"
        raise self._refusal(node.col_offset, problem, "Correct it.")

    def _apply(self, node: ast.expr, operation: Operation) -> None:
        """Add an operation. One on constants is done now, so that its result can be checked."""
        operands = self.steps[-operation.operands :]
        if not all(isinstance(step, Tensor) for step in operands):
            self.steps.append(operation)
            return
        del self.steps[-operation.operands :]
        self._add_constant(node, float(operation.function(*operands)))

    def _add_constant(self, node: ast.expr, number: float) -> None:
        if not math.isfinite(number):
            raise self._refusal(node.col_offset, f"this comes to {number}", "Correct it.")
        self.steps.append(torch.tensor(number, dtype=torch.float64))

    def _too_deep(self, column: int) -> checks.InputError:
        problem = f"it nests deeper than the limit of {MAX_DEPTH}, or has too many terms"
        return self._refusal(column, problem, "Split it into several formulas.")

    def _refusal(self, column: int, problem: str, remedy: str = GRAMMAR) -> checks.InputError:
        rest = self._text[column : column + QUOTED]
        place = f"at character {column + 1}, {rest!r}" if rest else "at its end"
        return checks.InputError(f"{place}, {problem}. {remedy}")


def _reduced(function: Callable[[Tensor, Tensor], Tensor], *operands: Tensor) -> Tensor:
    return reduce(function, operands)
