"""Makes a request to end the process as orderly as Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """The process was told to end, so no operator is asked. The argument is the signal."""


@contextmanager
def terminating() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM and SIGHUP, unless they are ignored, as under `nohup`."""

    def terminate(number: int, frame: object) -> None:
        raise Terminated(signal.Signals(number))

    is_main = threading.current_thread() is threading.main_thread()
    heeded = [each for each in ENDINGS if is_main and signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, terminate) for each in heeded}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
