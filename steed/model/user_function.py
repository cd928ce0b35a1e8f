"""A function that a user has written in Python, as a kernel on vectors."""

import threading
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from itertools import repeat, starmap
from typing import Any

from steed.model.errors import DataError, UsageError, printable
from steed.model.kinds import TYPE_NAMES, join_words, plural, plural_of, type_names
from steed.model.shapes import ANYTHING, Shape
from steed.model.vectors import constant_tag, has_kind, with_errors
from steed_ext import kinds as k
from steed_ext.casts import cast_number
from steed_ext.errors import KernelError
from steed_ext.gather import choose, concat, patch
from steed_ext.logic import retag, select
from steed_ext.memory import Rows
from steed_ext.objects import from_objects, to_objects
from steed_ext.vector import Vector, tag_vector

_KINDS = {name: tags for name, tags in TYPE_NAMES.items() if tags & k.VALUES} | {
    "integer": 1 << k.INTEGER,
    "float": 1 << k.FLOAT,
}
_SAME_AS: dict[object, str] = {
    bool: "boolean",
    int: "integer",
    float: "float",
    str: "string",
    bytes: "bytes",
    datetime: "timestamp",
    date: "date",
    timedelta: "interval",
    list: "array",
    dict: "object",
    "bigint": "integer",
    "double": "float",
    "varchar": "string",
}
_CAUSES = range(k.FAILED, k.LABELLED)


class _BadResultError(Exception):
    """The function returned, but not what it must."""


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.is_running = False
        self.errors: dict[int, Exception] = {}  # The first of each cause, in the latest batch.


def _shape_for(returns: object) -> Shape:
    if returns is None:
        return ANYTHING
    name = returns.lower() if isinstance(returns, str) else returns
    name = _SAME_AS.get(name, name) if isinstance(name, str | type) else None
    if name not in _KINDS:
        raise UsageError(f"returns must be {join_words(list(_KINDS), 'or')}, not {returns!r}")
    return ANYTHING.only(_KINDS[name])


class UserFunction:
    def __init__(
        self,
        name: str,
        fn: Callable[..., Any],
        returns: object,
        vectorized: bool,
        deterministic: bool,
        takes_nulls: bool,
    ) -> None:
        self.name = name
        self.fn = fn
        self.shape = _shape_for(returns)
        self.deterministic = deterministic
        self.takes_nulls = takes_nulls
        self.here = _ThisThread()
        self.vectorized = vectorized
        self._causes: dict[type, int] = {}
        self._one_at_a_time = threading.Lock()  # Plain Python gains nothing from threads.

    def apply(self, shapes: Sequence[Shape], operands: Sequence[Vector]) -> Vector:
        """A function without arguments gets one operand too, which gives the number of rows."""
        size, operands = operands[0].size, operands[: len(shapes)]
        self.here.errors = {}
        # True on the rows to call it for; elsewhere, the result.
        result = tag_vector(k.TRUE, size)
        for operand in operands:
            if operand.kinds & (k.FAILURES | k.ABSENT):
                is_null = has_kind(operand, 0 if self.takes_nulls else k.ABSENT)
                is_null = with_errors(is_null, result)
                result = choose(is_null, constant_tag(k.NIL), result)
        rows = select(result, 1 << k.TRUE)
        if not rows.size:
            return retag(result, k.BOOLEANS, k.NIL)
        if rows.size < size:
            operands = [operand.take(rows) for operand in operands]
        self.here.is_running = True
        try:
            if self.vectorized:
                values = self._on_arrays(shapes, operands, rows.size)
            else:
                values = self._on_values(operands, rows.size)
        finally:
            self.here.is_running = False
        values = self._as_declared(values)
        return patch(retag(result, k.BOOLEANS, k.NIL), rows, values) if rows.size < size else values

    def explain(self, cause: int) -> DataError:
        """For a row that `apply` has just failed on this thread."""
        raised = self.here.errors[cause]
        if isinstance(raised, _BadResultError):
            return DataError(f"the function {self.name} {raised}")
        said = printable(f"{type(raised).__name__}: {raised}".removesuffix(": ")[:500])
        error = DataError(f"the function {self.name} raised {said}")
        error.__cause__ = raised
        return error

    def _cause_of(self, error: Exception) -> int:
        """One for each type, so that a row which is left out does not lend another its error."""
        cause = self._causes.setdefault(type(error), _CAUSES[len(self._causes) % len(_CAUSES)])
        self.here.errors.setdefault(cause, error)
        return cause

    def _on_values(self, operands: Sequence[Vector], size: int) -> Vector:
        results: list[Any] = []
        failed: dict[int, list[int]] = {}

        def fail(row: int, error: Exception) -> None:
            results[row : row + 1] = [None]
            failed.setdefault(self._cause_of(error), []).append(row)

        columns = list(map(to_objects, operands))
        calls = map(self.fn, *columns) if columns else starmap(self.fn, repeat((), size))
        with self._one_at_a_time:
            while len(results) < size:
                try:
                    results.extend(calls)  # It keeps what came before an exception.
                    if len(results) < size:
                        raise StopIteration  # As the function did.
                except Exception as error:
                    fail(len(results), error)
        try:
            values = from_objects(results)
        except KernelError:
            for row, value in enumerate(results):
                try:
                    from_objects([value])
                except KernelError as error:
                    fail(row, _BadResultError(f"returned what Steed cannot hold: {error}"))
            values = from_objects(results)
        for cause, rows in failed.items():
            values = patch(values, Rows(rows), constant_tag(cause))
        return values

    def _on_arrays(self, shapes: Sequence[Shape], operands: Sequence[Vector], size: int) -> Vector:
        from steed.model.arrow import to_array  # pyarrow is slow to import.
        from steed.model.from_arrow import to_vector

        arrays = list(map(to_array, operands, shapes))

        def attempt(start: int, count: int) -> Any:
            try:
                return self.fn(*[array.slice(start, count) for array in arrays])
            except Exception as error:
                return error

        def run(start: int, count: int) -> Vector:
            """A call that raises is made again on each half, to find the rows that fail."""
            returned = attempt(start, count)
            if not isinstance(returned, Exception):
                try:
                    values = to_vector(returned)
                except KernelError as error:
                    returned = _BadResultError(f"returned what Steed cannot hold: {error}")
                else:
                    if values.size == count:
                        return values
                    returned = _BadResultError(
                        f"returned {plural(values.size, 'value')} for {plural(count, 'row')}"
                    )
            # What it raises without any row is no row's fault.
            elif count > 1 and (count < size or repr(attempt(0, 0)) != repr(returned)):
                return concat([run(start, count // 2), run(start + count // 2, count - count // 2)])
            return tag_vector(self._cause_of(returned), count)

        return run(0, size)

    def _as_declared(self, values: Vector) -> Vector:
        kinds = self.shape.kinds
        if kinds == 1 << k.FLOAT and values.kinds & k.NUMBERS & ~kinds:
            rows = select(values, k.NUMBERS)
            floats = cast_number(values.take(rows), k.FLOAT, 0, 0, False)
            if floats.first_failure():
                cause = self._cause_of(_BadResultError("returned a number too large for a float"))
                floats = retag(floats, k.FAILURES, cause)
            values = patch(retag(values, k.NUMBERS, k.NIL), rows, floats)
        if wrong := values.exact_kinds() & k.VALUES & ~kinds:
            found = "other numbers" if wrong & k.NUMBERS and kinds & k.NUMBERS else ""
            found = found or join_words(list(map(plural_of, type_names(wrong))))
            wanted = next(name for name, tags in _KINDS.items() if tags == kinds)
            error = _BadResultError(f"is declared to return {plural_of(wanted)}, and gave {found}")
            values = retag(values, wrong, self._cause_of(error))
        return values
