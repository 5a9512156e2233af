"""EPICS: Channel Access by `pyepics`, and pvAccess by `p4p` for names that begin with `pva://`.

Where clients search is up to the site's `EPICS_*` environment variables.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.control.links.base import Channels, Sample

with checks.extra("epics"):
    from epics import ca, dbr
    from p4p.client.thread import Context, Disconnected, RemoteError
    from p4p.client.thread import TimeoutError as NoAnswer

PVA, CA = "pva://", "ca://"
# The alarm severity at which a value is no reading.
INVALID = 3
# In seconds, the wait for one answer.
PATIENCE = 1.0


class Epics(Channels):
    def __init__(self, description: Description) -> None:
        self._channels: dict[str, Any] = {}

    def get(self, name: str, as_text: bool = False) -> Sample:
        read = self._pva_get if name.startswith(PVA) else self._ca_get
        return read(name, as_text)

    def put(self, name: str, value: Any) -> None:
        if name.startswith(PVA):
            self._pva(self._context.put, name, partial(_assign, value))
            return
        try:
            ca.put(self._channel(name), value, ftype=dbr.STRING if isinstance(value, str) else None)
        except (ca.ChannelAccessException, ca.CASeverityException) as error:
            raise OSError(str(error)) from error

    def is_writable(self, name: str) -> bool:
        return name.startswith(PVA) or bool(ca.write_access(self._channel(name)))

    def states(self, name: str) -> Sequence[str]:
        if name.startswith(PVA):
            return self._pva(self._context.get, name).get("value.choices") or ()
        return ca.get_enum_strings(self._channel(name)) or ()

    def close(self) -> None:
        if "_context" in vars(self):
            self._context.close()

    def _channel(self, name: str) -> Any:
        if name not in self._channels:
            self._channels[name] = ca.create_channel(name.removeprefix(CA))
        channel = self._channels[name]
        if not (ca.isConnected(channel) or ca.connect_channel(channel, timeout=PATIENCE)):
            raise ConnectionError
        return channel

    def _ca_get(self, name: str, as_text: bool) -> Sample:
        channel = self._channel(name)
        try:
            kind = dbr.TIME_STRING if as_text else ca.promote_type(channel, use_time=True)
            answer = ca.get_with_metadata(channel, kind, timeout=PATIENCE)
        except (ca.ChannelAccessException, ca.ChannelAccessGetFailure, ca.CASeverityException):
            answer = None
        if answer is None:
            raise ConnectionError
        return Sample(answer["value"], answer["timestamp"], answer["severity"] < INVALID)

    @cached_property
    def _context(self) -> Any:
        return Context("pva", nt=False)

    def _pva_get(self, name: str, as_text: bool) -> Sample:
        answer = self._pva(self._context.get, name)
        value = answer.get("value")
        if (index := answer.get("value.index")) is not None:
            states = dict(enumerate(answer["value.choices"]))
            value = states.get(index, str(index)) if as_text else index
        stamp = answer.get("timeStamp.secondsPastEpoch"), answer.get("timeStamp.nanoseconds")
        return Sample(value, stamp, answer.get("alarm.severity", 0) < INVALID)

    def _pva(self, operation: Any, name: str, *arguments: Any) -> Any:
        """Do an operation of `p4p`, and turn its errors into those of `Channels`."""
        try:
            return operation(name.removeprefix(PVA), *arguments, timeout=PATIENCE)
        except (NoAnswer, Disconnected):
            raise ConnectionError from None
        except (RemoteError, TypeError, ValueError) as error:
            raise OSError(str(error)) from error


def _assign(value: Any, structure: Any) -> None:
    """Put a value into a pvAccess structure. One with states takes a state's name or number."""
    if (states := structure.get("value.choices")) is None:
        structure["value"] = value
    else:
        structure["value.index"] = states.index(value) if isinstance(value, str) else int(value)
