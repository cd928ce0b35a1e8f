"""Tells whether a worker sees the very directories that the client does."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from distributed import Worker

from steed.model.errors import StorageError
from steed.storage.store import Store

SHARING_HINT = "every worker needs the client's storage, mounted at the same path"


def directories_of(store: Store) -> tuple[Path, ...]:
    return (store.path,)


@contextmanager
def marks_in(directories: Iterable[Path]) -> Iterator[list[Path]]:
    """A file in each: a new one, which no copy has, or else any, as a copy is good for reading."""
    with ExitStack() as stack:
        marks = []
        for directory in directories:
            if os.access(directory, os.W_OK):
                mark = stack.enter_context(NamedTemporaryFile(dir=directory, prefix=".probe-"))
                marks.append(Path(mark.name))
            else:
                marks.append(max(directory.iterdir()))
        yield marks


def check_marks(marks: list[Path], dask_worker: Worker) -> None:
    """`Client.run` passes the worker by that name."""
    for mark in marks:
        if not os.path.exists(mark):
            problem = "has a different directory at" if os.path.isdir(mark.parent) else "cannot see"
            raise StorageError(
                f"worker {dask_worker.address} {problem} {mark.parent}", SHARING_HINT
            )
