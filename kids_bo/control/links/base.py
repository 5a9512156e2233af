"""What a link to a machine must offer. All waiting, averaging and guarding is done above it.

To add a link, write a subclass of `Caller` or `Channels`, and list it in `LINKS`. Its constructor
takes the machine's `Description`, and must move nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple


class Caller(ABC):
    """A link that sets and reads in one call, and cannot see where the machine is.

    Attributes:
        keys: The entries that it takes in the table `machine`, beside the common ones.
    """

    keys: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __call__(self, setting: dict[str, Any]) -> Any:
        """Apply a setting, and return its reading. Raise `Halt` if the run must not go on."""


class Sample(NamedTuple):
    """What a name in a control system holds at one moment."""

    value: Any
    stamp: Hashable  # A time or a counter, which differs after each update.
    is_valid: bool  # False if the control system says that the value is no reading.


class Channels(ABC):
    """A link to a control system whose values have names.

    Each method raises `ConnectionError` if the name does not answer within about a second, and
    another `OSError` if it refuses.

    Attributes:
        keys: As for a `Caller`. A link with entries of its own adds them to these.
    """

    keys: ClassVar[tuple[str, ...]] = ("set", "readback", "read", "ready")

    @abstractmethod
    def get(self, name: str, as_text: bool = False) -> Sample:
        """Return a value from the control system, not a cache. `as_text` gives a state's name."""

    @abstractmethod
    def put(self, name: str, value: Any) -> None:
        """Write a value once. It must never be sent later, when a connection comes back."""

    def is_writable(self, name: str) -> bool:
        """Return false if it is known that `put` would be refused."""
        return True

    def states(self, name: str) -> Sequence[str]:
        """Return the only texts that a name can take, or none if it has no such list."""
        return ()

    def close(self) -> None:  # noqa: B027
        """Let go of any connections."""
