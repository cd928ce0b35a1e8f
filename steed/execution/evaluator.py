"""Compiles expressions into functions from a batch to a vector."""

from collections.abc import Callable
from functools import partial

from steed.execution.batch import Batch
from steed.execution.failures import Failures, failure_of, operation_name, wrong_kind
from steed.model.errors import DataError
from steed.model.vectors import constant, over_entries
from steed.plan.calls import as_filter
from steed.plan.expressions import (
    Call,
    Column,
    Expr,
    Field,
    Lambda,
    Literal,
    columns_in,
    new_column,
    replace_parts,
    show,
    walk,
)
from steed.plan.functions import COMPARISONS, FUNCTIONS
from steed.plan.optimizer.sharing import Shared
from steed_ext import kinds as k
from steed_ext.logic import retag
from steed_ext.memory import Rows
from steed_ext.nested import field, owners
from steed_ext.vector import Vector

# The result may be a constant, and may hold errors. It is safe on many threads at once.
Evaluator = Callable[[Batch], Vector]

_HARMLESS = {*COMPARISONS, "in", "like", "is", "and", "or", "not"}


def compile_expression(expr: Expr, failures: Failures, by_entry: bool = True) -> Evaluator:
    if isinstance(expr, Column):
        column = expr.id
        return lambda batch: batch.columns[column]
    if isinstance(expr, Field):
        base, names = compile_expression(expr.base, failures), expr.names
        return lambda batch: field(base(batch), names)
    if isinstance(expr, Literal):
        value = constant(expr.value)
        return lambda _: value
    assert isinstance(expr, Call)
    leaf = _only_string_in(expr) if by_entry else None
    return (
        _compile_call(expr, failures, by_entry) if leaf is None else _by_entry(expr, leaf, failures)
    )


def compile_checked(expr: Expr, failures: Failures) -> Evaluator:
    """For rows that have survived: any error is raised, and the result is never a constant."""
    evaluate = compile_expression(expr, failures)
    return lambda batch: failures.check(evaluate(batch).repeated(batch.size))


def compile_term(term: Expr, failures: Failures) -> Evaluator:
    shared = Shared([term]) if isinstance(term, Call) and term.name in ("and", "or") else None
    term = as_filter(term)
    if shared is None or not shared.calls:
        return compile_expression(term, failures)
    leaf = _only_string_in(term)
    return _compile_sharing(term, failures) if leaf is None else _by_entry(term, leaf, failures)


def compile_mapping(expr: Expr, column: Column) -> Callable[[Vector], Vector]:
    """For the optimizer: from the values of the one column that it reads, its own, or errors."""
    evaluate = compile_expression(expr, Failures())
    return lambda values: evaluate(Batch(values.size, {column.id: values})).repeated(values.size)


def _compile_sharing(expr: Expr, failures: Failures, by_entry: bool = True) -> Evaluator:
    """Computes each call that occurs several times just once."""
    shared = Shared([expr])
    body = compile_expression(shared.restate(expr), failures, by_entry)
    steps = [(c.id, compile_expression(value, failures, by_entry)) for c, value in shared.values]

    def evaluate(batch: Batch) -> Vector:
        batch = Batch(batch.size, dict(batch.columns))
        for column, step in steps:
            batch.columns[column] = step(batch).repeated(batch.size)
        return body(batch)

    return evaluate if steps else body


def _only_string_in(expr: Expr) -> Expr | None:
    """The one path that an expression reads, if there is just one and it may hold strings."""
    leaf, pending = None, [expr]
    while pending:
        part = pending.pop()
        if isinstance(part, Call) and not FUNCTIONS[part.name].volatile:
            pending += part.args
        elif not isinstance(part, Literal):
            is_string = isinstance(part, Column | Field) and part.shape.kinds & k.STRINGS
            if not is_string or (leaf is not None and part != leaf):
                return None
            leaf = part
    return leaf


def _by_entry(expr: Expr, leaf: Expr, failures: Failures) -> Evaluator:
    """Computes a function of one path for each entry of its dictionaries, if they are the fewer."""
    read, column = compile_expression(leaf, failures), new_column(leaf.shape, show(leaf))
    is_simple = isinstance(expr, Call) and leaf in expr.args
    compile_body = compile_expression if is_simple else _compile_sharing
    body = compile_body(replace_parts(expr, {leaf: column}), failures, False)

    is_harmless = all(part.name in _HARMLESS for part in walk(expr) if isinstance(part, Call))

    def function(values: Vector) -> Vector:
        return body(Batch(values.size, {column.id: values}))

    def evaluate(batch: Batch) -> Vector:
        return over_entries(function, read(batch), is_harmless)

    return evaluate


def compile_restricted(
    expr: Expr,
    accepts: int,
    failures: Failures,
    explain: Callable[[], DataError],
    by_entry: bool = True,
) -> Evaluator:
    """Fails the rows whose kind is not in `accepts`. It costs nothing if the tree has none."""
    evaluate = compile_expression(expr, failures, by_entry)
    wrong = expr.shape.kinds & ~accepts
    if not wrong:
        return evaluate

    def restricted(batch: Batch) -> Vector:
        values = evaluate(batch)
        if values.kinds & wrong:
            values = retag(values, wrong, k.WRONG_KIND)
            failures.label(values, explain, lambda *_: explain())
        return values

    return restricted


def _compile_call(node: Call, failures: Failures, by_entry: bool) -> Evaluator:
    function = FUNCTIONS[node.name]
    kernel = function.kernel_for(node.options)
    operands: list[Evaluator] = []
    mapper = None
    for i, arg in enumerate(node.args):
        if isinstance(arg, Lambda):
            mapper = _compile_lambda(arg, failures)
        else:
            explain = partial(_wrong_operand, node, arg, function.accepted(i))
            operands.append(
                compile_restricted(arg, function.accepted(i), failures, explain, by_entry)
            )
    takes_constants = function.takes_constants

    def evaluate(batch: Batch) -> Vector:
        vectors = [operand(batch) for operand in operands]
        if not takes_constants:
            vectors = [vector.repeated(batch.size) for vector in vectors]
        if mapper is not None:
            result = kernel(*vectors, partial(mapper, batch))
        else:
            result = kernel(*vectors, batch.size) if function.volatile else kernel(*vectors)
        if result.kinds & k.FAILURES:
            failures.label(result, node, lambda why, row: failure_of(node, why, vectors[0], row))
        return result

    return evaluate


def _wrong_operand(node: Call, operand: Expr, accepts: int) -> DataError:
    return wrong_kind(operation_name(node), operand, accepts)


def _compile_lambda(
    function: Lambda, failures: Failures
) -> Callable[[Batch, Vector, Rows], Vector]:
    body = compile_expression(function.body, failures)
    captured = columns_in(function)

    def for_elements(batch: Batch, items: Vector, offsets: Rows) -> Vector:
        columns = batch.take(owners(offsets), captured).columns if captured else {}
        columns[function.parameter.id] = items
        return body(Batch(items.size, columns)).repeated(items.size)

    return for_elements
