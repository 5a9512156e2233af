"""Serves the live page: in this process, or in one of low priority beside a run."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import torch
import uvicorn

from kids_bo import checks
from kids_bo.control.description import simulator_in
from kids_bo.control.interrupts import terminating
from kids_bo.control.live.board import Board
from kids_bo.control.live.server import HOST, application
from kids_bo.tuning.records.journal import read_journal

# By so much the page's process lowers its priority.
NICENESS = 10


def listening(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, checks.integer("--port", port, 0, 65535)))
    except OSError as error:
        raise checks.InputError(
            f"Cannot listen on port {port} ({os.strerror(error.errno or 0)}). Choose another "
            "with --port."
        ) from error


def watch(journal: Path, machine: Path | None, port: int) -> None:
    """Serve until Ctrl-C."""
    # Files that cannot be read are refused before the server starts.
    read_journal(journal)
    simulator_in(machine)
    with listening(port) as listener, suppress(KeyboardInterrupt), terminating():
        _announce(listener)
        _serve(journal, machine, listener, threading.Event().wait)


@contextmanager
def beside(journal: Path, machine: Path, listener: socket.socket) -> Iterator[None]:
    """Serve from another process, which ends with this one however that ends."""
    spawning = multiprocessing.get_context("spawn")
    child = spawning.Process(target=_child, args=(journal, machine, listener), daemon=True)
    # The child inherits this, so that a Ctrl-C for the run leaves the page alone.
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        child.start()
    finally:
        signal.signal(signal.SIGINT, before)
    _announce(listener)
    try:
        yield
    finally:
        child.kill()
        child.join()


def _child(journal: Path, machine: Path, listener: socket.socket) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    _serve(journal, machine, listener, parent.join)


def _serve(
    journal: Path, machine: Path | None, listener: socket.socket, wait: Callable[[], object]
) -> None:
    """Serve until `wait` returns.

    The whole process is given one thread and a low priority, so that it does not slow a run.
    """
    torch.set_num_threads(1)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    with closing(Board(journal, simulator_in(machine))) as board:
        pages = application(board, journal.name)
        server = uvicorn.Server(uvicorn.Config(pages, log_config=None, lifespan="off"))
        # In the main thread, the server would take the signals for itself.
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            wait()
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def _announce(listener: socket.socket) -> None:
    print(f"The live page is at http://{HOST}:{listener.getsockname()[1]}/", flush=True)
