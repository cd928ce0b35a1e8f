"""What the registry knows of one scalar function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from steed.model.errors import DataError
from steed.model.shapes import BOOLEAN, Shape
from steed_ext import kinds as k
from steed_ext.vector import Vector

Kernel = Callable[..., Vector]
# What a failed row met, by cause, and a hint. The message adds the row's first operand.
Causes = dict[int, tuple[str, str]]
ANY = k.VALUES
INTEGERS = 1 << k.INTEGER
NO_CAST = {k.NOT_CONVERTIBLE: ("a value that it cannot convert", "TRY_CAST gives NULL instead")}


@dataclass(frozen=True)
class Function:
    accepts: tuple[int, ...]  # Kinds for each argument. A row with another kind fails.
    returns: Callable[..., Shape]  # From the options, then the arguments' shapes.
    kernel: Kernel  # From the options, then the arguments' vectors.
    template: str = ""  # How a call is shown, if not as `name(arguments)`.
    doc: str = ""  # Users can call by name just the functions that have one.
    parameters: str = ""  # For the reference page: `text, start[, length]`.
    aliases: tuple[str, ...] = ()
    for_lists: str = ""  # The function that a call means if its arguments are lists.
    defaults: tuple[Any, ...] = ()  # For the last arguments, if a call leaves them out.
    # Places, in a call as it is written, of constants that become options and not operands.
    # `returns` raises a QueryError if their values will not do.
    fixed: tuple[int, ...] = ()
    check: Callable[..., object] | None = None  # Of a call: from the options, then the arguments.
    variadic: bool = False  # The last of `accepts` stands for any number of arguments.
    takes_constants: bool = True  # Else constant vectors are first repeated for every row.
    volatile: bool = False  # Like calls differ, so none is folded, shared or moved.
    prepare: Callable[..., Kernel] | None = None  # Makes the kernel, once, from the options.
    failures: Causes | None = None
    # Or the whole error, from the options and the cause; on the thread that just ran the kernel.
    explain: Callable[..., DataError] | None = None

    def kernel_for(self, options: Sequence[Any]) -> Kernel:
        if self.prepare:
            return self.prepare(*options)
        return partial(self.kernel, *options) if options else self.kernel

    def accepted(self, position: int) -> int:
        return self.accepts[min(position, len(self.accepts) - 1)]


def always(shape: Shape) -> Callable[..., Shape]:
    return lambda *_: shape


def too_many(limit: int) -> Causes:
    """The failure of a range."""
    return {k.OUT_OF_RANGE: (f"more than the limit of {limit:,} elements, from a start", "")}


def predicate(
    kernel: Kernel, accepts: tuple[int, ...], template: str = "", **traits: Any
) -> Function:
    return Function(accepts, always(BOOLEAN), kernel, template, **traits)


def row_by_row(
    accepts: tuple[int, ...], returns: Callable[..., Shape], kernel: Kernel, **traits: Any
) -> Function:
    return Function(accepts, returns, kernel, takes_constants=False, **traits)


def named(
    signature: str,
    accepts: tuple[int, ...],
    returns: Callable[..., Shape],
    kernel: Kernel,
    doc: str,
    *aliases: str,
    **traits: Any,
) -> dict[str, Function]:
    """A registry entry that users call by name, from a signature such as `left(text, n)`."""
    name, parameters = signature.removesuffix(")").split("(")
    return {
        name: Function(
            accepts, returns, kernel, doc=doc, parameters=parameters, aliases=aliases, **traits
        )
    }
