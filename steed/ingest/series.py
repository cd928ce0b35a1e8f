"""An import of files and streams: which to pass over, and how to divide the rest among commits."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from math import inf
from typing import Literal, TypeAlias

from steed.execution.jobs import Control, Job, checkpoint
from steed.ingest import ledger
from steed.ingest.importer import Progress, Target, expect_bytes
from steed.ingest.inputs import Input
from steed.ingest.pace import Pace
from steed.ingest.repeats import Entry, OvertakenError, Repeats, entry_for
from steed.ingest.signals import put_off
from steed.ingest.summary import ImportSummary
from steed.model.errors import Error, UsageError, printable
from steed.model.kinds import plural
from steed.model.names import IMPORTS

CommitEvery: TypeAlias = str | float | timedelta | None
Load: TypeAlias = Callable[[Target, list[Input], Pace | None], object]

_DURATION = re.compile(r"(\d+\.?\d*|\.\d+) *(ms|s|m|min|h|)")
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600}


def parse_commit_every(given: CommitEvery) -> float | Literal["file"] | None:
    if given is None:
        return None
    if given == "file":
        return "file"
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if isinstance(given, str) and (found := _DURATION.fullmatch(given)):
        seconds = float(found[1]) * _SECONDS[found[2]]
    if isinstance(seconds, bool) or not (isinstance(seconds, int | float) and 0 < seconds < inf):
        hint = "write file, or a duration such as 500ms, 10s, 5m or 1h"
        raise UsageError(f"cannot commit every {given!r}", hint)
    return seconds


class Series:
    def __init__(self, target: Target, commit_every: CommitEvery, skip_imported: bool) -> None:
        self._every = parse_commit_every(commit_every)
        self._skips = skip_imported
        self._progress = Progress(ImportSummary(target.table))
        self._target = replace(target, progress=self._progress)
        self._started = time.perf_counter()

    @contextmanager
    def accounting(self) -> Iterator[None]:
        """Has a failure say how much was committed before it."""
        try:
            yield
        except (Error, KeyboardInterrupt) as error:
            total = self._progress.total
            if total.commits and self._every:
                kept = f"{plural(total.documents, 'document')} committed to {total.table}"
                kept = f"stopped with {kept}; what is committed stays"
                if isinstance(error, Error):
                    error.context = f"{error.context}\n{kept}".lstrip("\n")
                else:
                    error.add_note(kept)
            raise

    def run(
        self, inputs: list[Input], load: Load, root: tuple[str, ...], encoding: str | None
    ) -> ImportSummary:
        target, total = self._target, self._progress.total
        is_recorded = target.table != IMPORTS and ledger.is_kept(target.store)
        if self._skips:
            inputs = self._checked(inputs, is_recorded)
        entries = list(map(entry_for, inputs))
        repeats = Repeats(ledger.Ledger(target.store, target.table), root, encoding, self._skips)
        self._progress.repeats = repeats if is_recorded else None
        self._plan(repeats, entries)
        expect_bytes([entry.source for entry in entries if not entry.is_held])
        for group in self._groups(entries):
            self._import(repeats, group, load)
        total.skipped = tuple(entry.source.name for entry in entries if entry.is_held)
        total.remarks = tuple(entry.remark for entry in entries if entry.remark)
        total.remarks += tuple(
            f"the unfinished last line of {printable(entry.source.name)} is left for the next time"
            for entry in entries
            if entry.tally.left_a_line
        )
        total.seconds = time.perf_counter() - self._started
        return total

    def _checked(self, inputs: list[Input], is_recorded: bool) -> list[Input]:
        if not is_recorded:
            raise UsageError(f"--skip-imported needs the name {IMPORTS} for its own records")
        for source in inputs:
            if source.is_stream:
                message = f"--skip-imported cannot tell what {printable(source.name)} holds"
                raise UsageError(message, "it takes files and URLs, which can be read twice")
        distinct = {id(s) if s.remote else entry_for(s).file: s for s in inputs}
        return list(distinct.values())

    def _groups(self, entries: list[Entry]) -> list[list[Entry]]:
        if self._every is None or not entries:
            return [entries]
        if self._every == "file":
            return [[entry] for entry in entries]
        return [list(run) for _, run in groupby(entries, lambda entry: entry.source.is_stream)]

    def _refresh(self, repeats: Repeats) -> None:
        if self._skips and not (self._target.replace and not self._progress.total.commits):
            repeats.ledger.refresh()

    def _plan(self, repeats: Repeats, entries: list[Entry]) -> None:
        self._refresh(repeats)
        repeats.plan([entry for entry in entries if not entry.source.is_stream])

    def _import(self, repeats: Repeats, group: list[Entry], load: Load) -> None:
        while True:
            checkpoint()
            left = [entry for entry in group if not (entry.is_held or entry.is_committed)]
            if group and not left:
                return
            try:
                self._refresh(repeats)
                repeats.check(left)
                return self._load(left, load)
            except OvertakenError:
                self._plan(repeats, [entry for entry in left if not entry.is_committed])

    def _load(self, entries: list[Entry], load: Load) -> None:
        self._progress.entries = [entry for entry in entries if not entry.source.is_stream]
        inputs = [
            e.source if e.source.is_stream else replace(e.source, tally=e.tally) for e in entries
        ]
        if self._every is None or self._every == "file":
            load(self._target, inputs, None)
            return
        control = self._target.workers.control
        interrupts = control.interrupts
        pace = Pace(self._every, lambda: control.interrupts != interrupts)
        # What has been read from a stream cannot be read again, so a stop waits for its commit.
        sheltered = Job(Control(None, control.display), f"Importing {self._target.table}")
        Context().run(self._follow, sheltered, inputs, load, pace)
        checkpoint()

    def _follow(self, job: Job, inputs: list[Input], load: Load, pace: Pace) -> None:
        with put_off(pace.ask_to_stop), job, ExitStack() as stack:
            expect_bytes(inputs)
            inputs = [pace.polled(s, stack) if s.is_stream else s for s in inputs]
            keeps_good = any(source.is_stream for source in inputs)
            load(replace(self._target, keeps_good=keeps_good), inputs, pace)
