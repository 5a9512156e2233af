"""What a link must offer. All waiting, averaging and guarding is done above it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple


class Caller(ABC):
    """A link that sets and reads in one call, and cannot see where the machine is.

    Attributes:
        keys: Its own entries in the table `machine`.
    """

    keys: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __call__(self, setting: dict[str, Any]) -> Any:
        """Apply a setting, and return its reading. Raise `Halt` if the run must not go on."""


class Sample(NamedTuple):
    value: Any
    stamp: Hashable  # It differs after each update.
    is_valid: bool


class Channels(ABC):
    """A link to a control system whose values have names.

    Each method raises `ConnectionError` if the name does not answer within about a second, and
    another `OSError` if it refuses.
    """

    keys: ClassVar[tuple[str, ...]] = ("set", "readback", "read", "ready")

    @abstractmethod
    def get(self, name: str, as_text: bool = False) -> Sample:
        """Ask the control system itself, and no cache. With `as_text`, name a state."""

    @abstractmethod
    def put(self, name: str, value: Any) -> None:
        """Write a value once. It must never be sent later, when a connection comes back."""

    @abstractmethod
    def is_writable(self, name: str) -> bool:
        """Return false if it is known that `put` would be refused."""

    @abstractmethod
    def states(self, name: str) -> Sequence[str]:
        """Return the only texts that a name can take, or none if it has no such list."""

    @abstractmethod
    def close(self) -> None: ...
