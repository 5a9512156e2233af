"""Starts Badger with our generator in its list.

This is the main module of Badger's process. A worker that is spawned imports it again, and so
knows the generator too.
"""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from kids_bo import checks

with checks.extra("badger"):
    import badger  # noqa: F401

import kids_bo.integrations.xopt  # noqa: F401


def launch(arguments: Sequence[str]) -> NoReturn:
    """Become Badger, with its own arguments. Without any, open its window."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", __name__, *(arguments or ["--gui"])])


if __name__ == "__main__":
    from badger.__main__ import main

    main()
