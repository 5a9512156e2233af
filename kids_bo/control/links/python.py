"""A machine behind a Python function, as `Tuner.run` takes it."""

from typing import Any

from kids_bo.control.description import Description
from kids_bo.control.importing import imported
from kids_bo.control.links.base import Caller
from kids_bo.tuning.driver import Halt


class Function(Caller):
    keys = ("function",)

    def __init__(self, description: Description) -> None:
        name = description.required("function")
        self._function = imported("machine.function", name, description.folder)

    def __call__(self, setting: dict[str, Any]) -> Any:
        try:
            return self._function(setting)
        except SystemExit as reason:
            raise Halt(f"The function called sys.exit({reason.code!r}).") from None
