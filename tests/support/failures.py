"""A disk that fails on cue."""

import itertools
from copy import copy

from steed.storage.filesystem import FileSystem


def fail_once(patch, operation, turn, error):
    """Make one call fail. The list that is returned is empty until it has."""
    real, calls, failed = getattr(FileSystem, operation), itertools.count(), []

    def failing(*arguments, **options):
        if next(calls) == turn:
            failed.append(turn)
            raise copy(error)  # The caller's would keep the traceback's frames alive.
        return real(*arguments, **options)

    patch.setattr(FileSystem, operation, failing)
    return failed
