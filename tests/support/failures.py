"""A disk that fails on cue, and one that shows what a power cut would leave."""

import itertools
import os
import threading
from copy import copy
from pathlib import Path

from steed.storage.connection import Connection
from steed.storage.filesystem import FileSystem
from steed.storage.segments import MARKER

STEPS = ("create", "write", "close", "sync", "remove", "lock", "overwrite", "link", "commit")


def _place_of(step):
    return (Connection, "_commit") if step == "commit" else (FileSystem, step)


def fail_once(patch, operation, turn, error, after=False):
    """Make one call fail, before or `after` its work. The list that is returned is empty until
    it has."""
    real, calls, failed = getattr(*_place_of(operation)), itertools.count(), []

    def failing(*arguments, **options):
        if next(calls) == turn:
            failed.append(turn)
            if after:
                real(*arguments, **options)
            raise copy(error)  # The caller's would keep the traceback's frames alive.
        return real(*arguments, **options)

    patch.setattr(*_place_of(operation), failing)
    return failed


class PowerCuts:
    """Collects in `images` what the database's directory might hold after a cut at each step.

    SQLite is trusted to make a commit atomic and durable. Other bytes and directory entries are
    safe only once they are synced, though they may reach the disk sooner.
    """

    def __init__(self, patch, path, is_synced=lambda _: True, segments=()):
        self.images = {}  # As an ordered set. Each is the pairs of a path and its bytes.
        self._path = path
        self._is_synced = is_synced
        self._lock = threading.RLock()
        self._segments = list(segments)
        self._entries = {folder: set(folder.iterdir()) for folder in self._folders()}
        self._bytes = {f: f.read_bytes() for files in self._entries.values() for f in files}
        for step in STEPS:
            patch.setattr(*_place_of(step), self._watched(step, getattr(*_place_of(step))))

    def _folders(self):
        return [*self._path.glob("*/"), *self._segments]

    def _watched(self, step, real):
        def watched(*arguments, **options):
            with self._lock:
                result = real(*arguments, **options)
                if step == "sync" and self._is_synced(path := arguments[1]):
                    if path.is_dir():
                        self._entries[path] = set(path.iterdir())
                    else:
                        self._bytes[path] = path.read_bytes()
                        if path.stem == MARKER:  # A draft, which is about to be renamed.
                            self._bytes[path.with_name(MARKER)] = self._bytes[path]
                self.images |= dict.fromkeys(self.now())
                return result

        return watched

    def now(self):
        folders = self._folders()
        parts = [self._path / "parts", *self._segments]
        return [
            self._image(folders, early=[], has_bytes=False),
            self._image(folders, early=parts, has_bytes=False),
            self._image(folders, early=set(folders).difference(parts), has_bytes=False),
            self._image(folders, early=folders, has_bytes=True),
        ]

    def _image(self, folders, early, has_bytes):
        files = {self._path / "catalog.sqlite": (self._path / "catalog.sqlite").read_bytes()}
        for folder in folders:
            for file in folder.iterdir() if folder in early else self._entries.get(folder, ()):
                if file.name != "reserve":
                    files[file] = file.read_bytes() if has_bytes else self._bytes.get(file, b"")
        return frozenset(
            (Path(os.path.relpath(file, self._path)), data) for file, data in files.items()
        )


def restore(image, path):
    for name, data in image:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
