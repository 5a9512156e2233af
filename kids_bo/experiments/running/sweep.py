"""Plays the pieces of some comparisons, here or on Dask, and keeps those that are finished."""

import hashlib
import json
import shutil
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from kids_bo import checks
from kids_bo.experiments.catalogue.entry import Entry
from kids_bo.experiments.results import Results, writable_folder
from kids_bo.experiments.running.loop import Trace, kept_rounds
from kids_bo.experiments.running.pieces import Piece, pieces_of
from kids_bo.tables.files import write_text

# The version of the files in which finished pieces are kept.
FORMAT = 2
MAX_WORKERS = 256


class Sweep:
    """Plays comparisons piece by piece. Its arguments are those of `compare`."""

    def __init__(
        self,
        seed: int = 0,
        progress: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        device: str | torch.device = "cpu",
        record: bool = False,
        compile: bool = False,
    ) -> None:
        if workers is not None and scheduler is not None:
            raise checks.InputError(
                "workers starts a cluster and scheduler joins one, but both were given. Choose one."
            )
        if workers is not None:
            checks.integer("workers", workers, 1, MAX_WORKERS)
        self.seed, self._progress = checks.seed(seed), progress
        self._workers, self._scheduler = workers, scheduler
        # A cluster may have a device that this machine lacks.
        self._device = checks.device(device, here=scheduler is None)
        self._record, self._compile = record, checks.flag("compile", compile)
        self._kept: Path | None = None

    def keep_in(self, folder: Path, subject: Mapping[str, Any]) -> None:
        """Keep pieces under a name that only a sweep of the same subject and settings has."""
        versions = FORMAT, version("kids-bo"), torch.__version__
        subject = {**subject, "compile": True} if self._compile else subject
        settings = json.dumps([subject, self.seed, self._device, versions])
        digest = hashlib.sha256(settings.encode()).hexdigest()
        self._kept = folder / f"unfinished-{digest[:16]}"

    def finish(self) -> None:
        """Remove the pieces, once their results are safe."""
        if self._kept is not None:
            shutil.rmtree(self._kept, ignore_errors=True)

    def play(self, entries: Sequence[Entry]) -> list[Results]:
        """Return the results of each entry, under its summary."""
        options = self.seed, self._device, self._record, self._compile
        groups = [pieces_of(entry, *options) for entry in entries]
        pieces = [piece for group in groups for piece in group]
        traces = iter(self._traces_of(pieces))
        return [
            _joined(entry, [(piece, next(traces)) for piece in group])
            for entry, group in zip(entries, groups, strict=True)
        ]

    def _traces_of(self, pieces: Sequence[Piece]) -> list[Trace]:
        """Return each piece's trace. Those that were not kept are played, and then kept."""
        loaded = {index: self._load(index, piece.entry) for index, piece in enumerate(pieces)}
        traces = {index: trace for index, trace in loaded.items() if trace is not None}
        due = {index: piece for index, piece in enumerate(pieces) if index not in traces}
        bar = tqdm(
            total=sum(piece.entry.rounds for piece in pieces),
            initial=sum(pieces[index].entry.rounds for index in traces),
            unit="round",
            # With `None`, the bar is shown only on a terminal.
            disable=None if self._progress else True,
        )
        with bar, closing(self._played(due, bar)) as finished:
            for index, trace in finished:
                traces[index] = trace
                self._save(index, trace)
        return [traces[index] for index in range(len(pieces))]

    def _played(
        self, pieces: Mapping[int, Piece], bar: tqdm
    ) -> Generator[tuple[int, Trace], None, None]:
        is_on_dask = self._workers is not None or self._scheduler is not None
        if pieces and is_on_dask:
            # Dask is an extra, so it is imported only on use.
            from kids_bo.experiments.running.cluster import played

            with closing(played(pieces, self._workers, self._scheduler)) as finished:
                for index, trace in finished:
                    bar.update(pieces[index].entry.rounds)
                    yield index, trace
            return
        for index, piece in pieces.items():
            bar.set_description(piece.policy, refresh=False)
            yield index, piece.play(bar.update)

    def _save(self, index: int, trace: Trace) -> None:
        if self._kept is not None:
            text = json.dumps({"format": FORMAT, **trace._asdict()}, default=torch.Tensor.tolist)
            write_text(writable_folder(self._kept) / f"{index}.json", text)

    def _load(self, index: int, entry: Entry) -> Trace | None:
        """Return a kept piece, unless it is missing or damaged."""
        if self._kept is None:
            return None
        try:
            return _trace_from(json.loads((self._kept / f"{index}.json").read_bytes()), entry)
        except (OSError, ValueError, TypeError, KeyError):
            return None


def _trace_from(fields: dict[str, Any], entry: Entry) -> Trace | None:
    """Return the trace that a file held, unless it has another format or the wrong size."""
    rounds = sorted(kept_rounds(entry.rounds))
    regret = torch.tensor(fields["regret"], dtype=torch.float64)
    simple_regret = torch.tensor(fields["simple_regret"], dtype=torch.float64)
    has_its_size = regret.shape == simple_regret.shape == (entry.runs, len(rounds))
    if fields["format"] != FORMAT or not has_its_size:
        return None
    seconds = float(fields["seconds_per_round"])
    return Trace(rounds, regret, seconds, simple_regret, str(fields["model"]))


def _joined(entry: Entry, played: Sequence[tuple[Piece, Trace]]) -> Results:
    traces = {
        policy: Trace.joined([trace for piece, trace in played if piece.policy == policy])
        for policy in entry.policies
    }
    first_piece, _ = played[0]
    return Results(entry.summary, traces, first_piece.problem().slope)
