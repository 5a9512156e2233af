"""Finds the Python function that a TOML file names."""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from kids_bo import checks


def imported(key: str, name: Any, folder: Path) -> Callable[..., Any]:
    """Return the function `module:name`, from a folder or else from what is installed.

    As for a script, the folder stays on the path, since the function may import more.
    """
    if not isinstance(name, str) or name.count(":") != 1:
        raise checks.InputError(
            f'{key} must be "module:name", but is {name!r:.80}. For def measure in screen.py, '
            'write "screen:measure".'
        )
    if str(folder) not in sys.path[:1]:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    _forget_namesake(name.partition(":")[0], folder)
    try:
        function = pkgutil.resolve_name(name)
    except Exception as error:
        raise checks.InputError(
            f"{key} is {name!r}, but importing that gave {type(error).__name__}: {error}. The "
            f"module must lie in '{folder}' or be installed, and is named without '.py'."
        ) from error
    if not callable(function):
        raise checks.InputError(f"{key} must name a function, but {name!r} is {function!r:.60}.")
    return function


def _forget_namesake(module: str, folder: Path) -> None:
    """Forget a module that was imported before, if the folder has another of the same name."""
    beside = PathFinder.find_spec(module, [str(folder)])
    known = getattr(sys.modules.get(module), "__file__", None)
    if beside and beside.origin and beside.origin != known:
        sys.modules.pop(module, None)
