"""Plays the pieces of some comparisons, here or on Dask, and keeps those that are finished."""

import hashlib
import json
import shutil
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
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

FORMAT, MAX_WORKERS = 2, 256


class Sweep:
    """Its arguments are those of `compare`."""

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
        self._kept = folder / f"unfinished-{hashlib.sha256(settings.encode()).hexdigest()[:16]}"

    def finish(self) -> None:
        """Remove the pieces, once their results are safe."""
        if self._kept is not None:
            shutil.rmtree(self._kept, ignore_errors=True)

    def play(self, entries: Sequence[Entry]) -> list[Results]:
        """Return the results of each entry, under its summary."""
        options = self.seed, self._device, self._record, self._compile
        groups = [pieces_of(entry, *options) for entry in entries]
        pieces = [piece for group in groups for piece in group]
        traces = [self._load(index, piece.entry) for index, piece in enumerate(pieces)]
        due = {index: piece for index, piece in enumerate(pieces) if traces[index] is None}
        total, left = (sum(p.entry.rounds for p in each) for each in (pieces, due.values()))
        bar = tqdm(total=total, initial=total - left, unit="round", disable=not self._progress)
        with bar, closing(self._played(due, bar)) as finished:
            for index, trace in finished:
                traces[index] = trace
                self._save(index, trace)
        rest = filter(None, traces)
        return [
            _joined(entry, [(piece, next(rest)) for piece in group])
            for entry, group in zip(entries, groups, strict=True)
        ]

    def _played(
        self, pieces: Mapping[int, Piece], bar: tqdm
    ) -> Generator[tuple[int, Trace], None, None]:
        if pieces and (self._workers, self._scheduler) != (None, None):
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
        with suppress(OSError, ValueError, TypeError, KeyError):
            if self._kept is not None:
                fields = json.loads((self._kept / f"{index}.json").read_bytes())
                rounds = sorted(kept_rounds(entry.rounds))
                names = "regret", "simple_regret"
                regret, simple = (torch.tensor(fields[n], dtype=torch.float64) for n in names)
                shape = entry.runs, len(rounds)
                if fields["format"] == FORMAT and regret.shape == simple.shape == shape:
                    seconds = float(fields["seconds_per_round"])
                    return Trace(rounds, regret, seconds, simple, str(fields["model"]))
        return None


def _joined(entry: Entry, played: Sequence[tuple[Piece, Trace]]) -> Results:
    traces = {
        policy: Trace.joined([trace for piece, trace in played if piece.policy == policy])
        for policy in entry.policies
    }
    return Results(entry.summary, traces, played[0][0].problem().slope)
