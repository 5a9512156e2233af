"""Plays pieces on Dask."""

import asyncio
import logging
import os
import signal
import warnings
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from unittest.mock import patch

from kids_bo import checks
from kids_bo.experiments.running.loop import Trace
from kids_bo.experiments.running.pieces import Piece

with checks.extra("dask"):
    import dask
    from distributed import Client, KilledWorker, LocalCluster, Security, as_completed, rpc

# How long a scheduler has to answer.
PATIENCE_SECONDS = 3
# By default Dask listens on every interface, and looks up its own address over the network.
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}
LOCAL_SETTINGS = {
    # A worker holds one piece at a time, so that none waits behind a long one.
    "distributed.scheduler.worker-saturation": 1.0,
    # Dask would hand each freed tensor back to the system, and the next round fetch it again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


def played(
    pieces: Mapping[int, Piece], workers: int | None, scheduler: str | None
) -> Generator[tuple[int, Trace], None, None]:
    """Yield each piece's key and trace as it ends. Dask plays a lost piece again."""
    count = min(workers or 0, len(pieces))
    cluster = _started(count) if scheduler is None else _joined(scheduler)
    with cluster as client:
        futures = client.map(Piece.play, list(pieces.values()), pure=False)
        keys = dict(zip(futures, pieces, strict=True))
        try:
            for future in as_completed(futures, loop=client.loop):
                yield keys[future], future.result()
        except (KilledWorker, CancelledError, ConnectionError) as error:
            raise checks.InputError(
                f"The cluster could not finish a piece ({type(error).__name__}). Check that it is "
                "up and has enough memory, and run the same sweep again to go on."
            ) from error


@contextmanager
def _started(workers: int) -> Iterator[Client]:
    options = {"threads_per_worker": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    with (
        # Dask sets its workers' variables in our own environment.
        patch.dict(os.environ),
        dask.config.set(LOCAL_SETTINGS),
        LocalCluster(n_workers=workers, **LOOPBACK, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.run(_leave_ctrl_c_to_the_parent)
        yield client


def _leave_ctrl_c_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _joined(address: str) -> Iterator[Client]:
    with _connected(address) as client:
        _check_workers(client, address)
        yield client


def _connected(address: str) -> Client:
    if not isinstance(address, str) or not address.strip():
        raise checks.InputError(f"scheduler must be like 'tcp://host:8786', but got {address!r}.")
    try:
        # On a thread, since a notebook's own is already running an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, _greet(address)).result()
        return Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, OverflowError, MemoryError) as error:
        # Dask takes another service's first bytes for the length of a message.
        cause = "another service did" if isinstance(error, MemoryError) else str(error).rstrip(".")
        raise checks.InputError(
            f"No Dask scheduler answered at {address!r} ({cause or 'timed out'}). "
            "Check the address, which is like 'tcp://host:8786', or start local workers instead."
        ) from error


def _check_workers(client: Client, address: str) -> None:
    """Warn if a cluster has no workers, and refuse any that lacks our version."""
    ours = version("kids-bo")
    versions = client.run(version, "kids-bo", on_error="return")
    if not versions:
        warnings.warn(f"The cluster at {address} has no workers. Waiting for one.", stacklevel=1)
    for worker, theirs in versions.items():
        if theirs != ours:
            raise checks.InputError(
                f"The worker {worker} must have kids-bo {ours}, but has "
                f"{theirs if isinstance(theirs, str) else 'none'}. Install it there."
            )


async def _greet(address: str) -> None:
    """Raise unless a scheduler answers in time. At a silent port, a `Client` waits forever."""
    async with rpc(address, connection_args=Security().get_connection_args("client")) as peer:
        await asyncio.wait_for(peer.identity(), PATIENCE_SECONDS)
