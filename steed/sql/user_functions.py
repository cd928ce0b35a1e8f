"""Binds calls of the functions that users define."""

import inspect
from contextlib import suppress

from sqlglot import exp

from steed.model.kinds import plural
from steed.model.paths import fold_case
from steed.plan.calls import TRUE, call, fold
from steed.plan.expressions import Expr
from steed.plan.functions.user import Use
from steed.sql.context import Binder


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    function = binder.context.tables.function(fold_case(node.name))
    if function is None:
        return None
    args = list(map(binder.bind, node.expressions))
    try:
        with suppress(ValueError):  # Some functions that are written in C have no signature.
            inspect.signature(function.fn).bind(*args)
    except TypeError as error:
        message = f"{function.name} cannot take {plural(len(args), 'argument')}: {error}"
        raise binder.statement.error(node, message) from None
    if function.vectorized and not args:
        raise binder.statement.error(
            node, f"{function.name} is vectorized, so it needs an argument"
        )
    use = Use(function, tuple(arg.shape for arg in args))
    template = f"{function.name}({'{all}' if args else ''})"
    return fold(call(use.entry, *(args or [TRUE]), options=(use,), template=template))
