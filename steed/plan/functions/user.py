"""Calls of the functions that users define. The function itself is the call's option."""

from dataclasses import dataclass, field, replace

from steed.model.shapes import Shape
from steed.model.user_function import UserFunction
from steed.plan.functions.function import ANY, Function


@dataclass(frozen=True)
class Use:
    function: UserFunction
    shapes: tuple[Shape, ...] = field(compare=False)  # Of the arguments: they give Arrow's types.

    @property
    def entry(self) -> str:
        return "pure user function" if self.function.deterministic else "user function"


_PURE = Function(
    (ANY,),
    lambda use, *_: use.function.shape,
    lambda use, *operands: use.function.apply(use.shapes, operands),
    variadic=True,
    takes_constants=False,
    explain=lambda use, cause: use.function.explain(cause),
)

FUNCTIONS = {
    "user function": replace(
        _PURE,
        volatile=True,
        kernel=lambda *args: _PURE.kernel(*args[:-1]),  # Less the row count.
    ),
    "pure user function": _PURE,
}
