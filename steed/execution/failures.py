"""Errors as values. A failed row carries a number, and the error is raised only if it survives."""

import threading
from collections.abc import Callable, Hashable

from steed.model.errors import DataError, printable
from steed.model.kinds import a_value_of, domains_of, join_words, plural_of, type_names
from steed.plan.expressions import ELEMENT_OF, Call, Column, Expr, Lambda, Literal, show, wrapped
from steed.plan.functions import FUNCTIONS
from steed_ext import kinds as k
from steed_ext.json_writer import json_lines
from steed_ext.logic import label_failures
from steed_ext.memory import Rows
from steed_ext.vector import Vector

_LAST_LABEL = 255


class Failures:
    """The errors of one query, by label."""

    def __init__(self) -> None:
        self._labels: dict[Hashable, int] = {}
        self._errors: dict[int, DataError] = {
            _LAST_LABEL: DataError("one of the query's expressions cannot take a value that it met")
        }
        self._lock = threading.Lock()

    def label(
        self, values: Vector, place: Hashable, explain: Callable[[int, int], DataError]
    ) -> None:
        """Number the rows that a kernel has just failed. `explain` gets a cause and such a row."""

        def label_of(cause: int, row: int) -> int:
            with self._lock:
                label = min(k.LABELLED + len(self._labels), _LAST_LABEL)
                label = self._labels.setdefault((place, cause), label)
                if label not in self._errors:
                    self._errors[label] = explain(cause, row)
                return label

        label_failures(values, label_of)

    def labelled(self) -> dict[int, tuple[str, str]]:
        """The message and the hint of each error so far, for another process."""
        return {n: (e.message, e.hint) for n, e in self._errors.items() if n != _LAST_LABEL}

    def adopt(self, errors: dict[int, tuple[str, str]]) -> bytes:
        """Take on what another process has `labelled`. It returns the new tag for each old one."""
        tags = bytearray(range(256))
        with self._lock:
            for theirs, texts in errors.items():
                label = min(k.LABELLED + len(self._labels), _LAST_LABEL)
                tags[theirs] = label = self._labels.setdefault(texts, label)
                self._errors.setdefault(label, DataError(*texts))
        return bytes(tags)

    def check(self, values: Vector) -> Vector:
        """Raise the first error among rows that have survived."""
        if values.kinds & k.FAILURES and (label := values.first_failure()):
            error = self._errors[label]
            raise DataError(error.message, error.hint) from error.__cause__
        return values


def _holds(expr: Expr) -> str:
    if isinstance(expr, Literal):
        return f"{expr.text} is {a_value_of(expr.shape.kinds)}"
    return f"{show(expr)} holds {expr.shape.describe()}"


def _ways_out(expr: Expr, wanted: int) -> str:
    if wanted & k.TIMES and not wanted & k.STRINGS and expr.shape.kinds & k.TIMES:
        return "use " + wrapped(expr, "TRY_CAST({} AS TIMESTAMP)") + ", or a typeof test"
    names = [name for name in type_names(wanted) if f"as_{name}" in FUNCTIONS]
    present = [name for name in type_names(wanted & expr.shape.kinds) if name in names]
    name, path = (present or names or ["string"])[0], show(expr)
    target = {"number": "DOUBLE", "string": "VARCHAR", "boolean": "BOOLEAN"}.get(name)
    if not present:  # Picking out the wanted kind would leave nothing.
        if expr.shape.kinds == k.ARRAYS:
            return f"reach its elements: EXISTS (SELECT 1 FROM unnest({path}) AS x WHERE ...)"
        converts = target and expr.shape.kinds & (k.BOOLEANS | k.NUMBERS | k.STRINGS)
        return "use " + wrapped(expr, f"TRY_CAST({{}} AS {target})") if converts else ""
    ways = [wrapped(expr, f"as_{name}({{}})") + ", which gives NULL for other kinds"]
    ways += [f"typeof({path}) = '{name}'"] * (not path.startswith(ELEMENT_OF))
    ways += [wrapped(expr, f"TRY_CAST({{}} AS {target})")] * bool(target)
    return "use " + "; or ".join(ways)


def wrong_kind(operation: str, operand: Expr, accepts: int) -> DataError:
    wanted = join_words(list(map(plural_of, type_names(accepts))), "or")
    hint = "" if isinstance(operand, Literal) else _ways_out(operand, accepts)
    if accepts & k.NUMBERS == 1 << k.INTEGER:
        wanted = wanted.replace("numbers", "integers")
        if operand.shape.kinds & k.NUMBERS & ~accepts:
            hint = f"write {wrapped(operand, 'CAST({} AS BIGINT)')}"
    return DataError(f"{operation} takes {wanted}, but {_holds(operand)}", hint)


def wrong_kind_in_aggregate(name: str, operand: Expr, accepts: int) -> DataError:
    error = wrong_kind(name, operand, accepts)
    if operand.shape.kinds & k.ARRAYS:
        path = show(operand)
        within = (
            f"list_{name}({path}) works within a document, and FROM ..., unnest({path}) gives rows"
        )
        error.hint = within if operand.shape.kinds == k.ARRAYS else f"{within}; or {error.hint}"
    return error


def unordered(operation: str, operands: list[Expr]) -> DataError:
    """For values of unlike kinds, where an order is needed."""
    mixed = [e for e in operands if len(type_names(e.shape.kinds)) > 1] or operands
    shared = k.VALUES
    for operand in operands:
        shared &= domains_of(operand.shape.kinds)
    held = join_words([_holds(operand) for operand in mixed])
    return DataError(
        f"{operation} cannot order unlike kinds: {held}",
        _ways_out(mixed[0], k.NUMBERS if shared & k.NUMBERS else shared),
    )


def operation_name(call: Call) -> str:
    if call.name == "condition":
        return "a condition"
    return call.name.upper() if call.name in ("and", "or", "not", "like") else show(call)


def _example(values: Vector, row: int) -> str:
    text = json_lines(values.take(Rows([0 if values.constant else row])))
    return printable(bytes(memoryview(text)[:60]).decode(errors="ignore").strip()) + "..." * (
        len(text) > 61
    )


def failure_of(call: Call, cause: int, first: Vector, row: int) -> DataError:
    """Why a call's kernel failed `row`; `first` is its first operand."""
    if explain := FUNCTIONS[call.name].explain:
        return explain(*call.options, cause)
    text = show(call)
    subject = next((arg for arg in call.args if not isinstance(arg, Literal)), call.args[0])
    if call.name == "list_contains" and subject is call.args[0]:
        subject = Column(subject.shape.element, 0, ELEMENT_OF + show(subject))
    path = show(subject)
    if own := (FUNCTIONS[call.name].failures or {}).get(cause):
        return DataError(f"{text} met {own[0]}, such as {_example(first, row)}", own[1])
    if cause == k.OUT_OF_RANGE:
        exact = call.shape.kinds & ~(1 << k.FLOAT)
        return DataError(
            f"{text} overflows", "CAST to DOUBLE gives a rounded result" if exact else ""
        )
    if cause == k.DIVISION_BY_ZERO:
        return DataError(f"division by zero in {text}", "nullif(divisor, 0) gives NULL instead")
    if cause == k.SPELLED_OTHERWISE:
        return DataError(
            f"{text} met the same number both in and out of quotes: {_holds(subject)}",
            f"{wrapped(subject, 'TRY_CAST({} AS BIGINT)')}, or AS DOUBLE, matches both;"
            f" {wrapped(subject, 'as_number({})')} or as_string just one",
        )
    if cause == k.INSIDE_ARRAY:
        return DataError(
            f"{text} met an array that contains the value: {_holds(subject)}",
            f"write value = ANY({path}) to look inside arrays too, or test typeof({path})",
        )
    if cause == k.REPEATED_KEY:
        return DataError(f"{text} met the same key twice")
    if call.name == "map_from_entries":
        return DataError(f"{text} met an entry whose key is not a string")
    if call.name in ("like", "ilike"):
        return DataError(f"the pattern in {text} ends with its escape character")
    if call.name == "error":
        return DataError(
            printable(subject.value) if isinstance(subject, Literal) else f"a row reached {text}"
        )
    if call.name in ("format", "printf"):
        return DataError(f"{text} met a value that its place in the format cannot take")
    if call.name.startswith("list_"):
        element = subject.shape.element
        fix = f"list_transform({path}, x -> as_number(x))"
        if element.kinds & k.ARRAYS:
            fix = f"{path}[*] for one flat list"
        return DataError(
            f"{text} cannot take what it met: the elements of {path} are {element.describe()}",
            f"write {fix}" if element.kinds & (k.NUMBERS | k.ARRAYS) else "",
        )
    return unordered(text, [arg for arg in call.args if not isinstance(arg, Lambda)])
