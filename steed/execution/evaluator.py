"""Compiles expressions into functions from a batch to a vector."""

from collections.abc import Callable
from functools import partial

from steed.execution.batch import Batch
from steed.execution.failures import Failures, failure_of, operation_name, wrong_kind
from steed.model.errors import DataError
from steed.model.vectors import constant, once_per_entry
from steed.plan.calls import call, connect
from steed.plan.expressions import Call, Column, Expr, Field, Lambda, Literal, columns_in
from steed.plan.functions import FUNCTIONS
from steed_ext import kinds as k
from steed_ext.logic import retag
from steed_ext.memory import Rows
from steed_ext.nested import field, owners
from steed_ext.vector import Vector

# The result may be a constant, and may hold errors. It is safe on many threads at once.
Evaluator = Callable[[Batch], Vector]


def compile_expression(expr: Expr, failures: Failures) -> Evaluator:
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
    return _compile_call(expr, failures)


def compile_checked(expr: Expr, failures: Failures) -> Evaluator:
    """For rows that have survived: any error is raised, and the result is never a constant."""
    evaluate = compile_expression(expr, failures)
    return lambda batch: failures.check(evaluate(batch).repeated(batch.size))


def compile_term(term: Expr, failures: Failures) -> Evaluator:
    """For a filter, to which null is as good as false: under AND, either outweighs an error."""

    def tighten(expr: Expr, under_and: bool) -> Expr:
        if isinstance(expr, Call) and expr.name in ("and", "or"):
            return connect(
                expr.name, [tighten(a, under_and or expr.name == "and") for a in expr.args]
            )
        return call("is", expr, options=(1 << k.TRUE,), template="{0}") if under_and else expr

    return compile_expression(tighten(term, False), failures)


def compile_restricted(
    expr: Expr, accepts: int, failures: Failures, explain: Callable[[], DataError]
) -> Evaluator:
    """Fails the rows whose kind is not in `accepts`. It costs nothing if the tree has none."""
    evaluate = compile_expression(expr, failures)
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


def _compile_call(node: Call, failures: Failures) -> Evaluator:
    function = FUNCTIONS[node.name]
    kernel = function.kernel_for(node.options)
    operands: list[Evaluator] = []
    mapper = None
    for i, arg in enumerate(node.args):
        if isinstance(arg, Lambda):
            mapper = _compile_lambda(arg, failures)
        else:
            explain = partial(_wrong_operand, node, arg, function.accepted(i))
            operands.append(compile_restricted(arg, function.accepted(i), failures, explain))
    takes_constants = function.takes_constants
    per_entry = function.per_entry and node.args[0].shape.kinds & k.STRINGS

    def evaluate(batch: Batch) -> Vector:
        vectors = [operand(batch) for operand in operands]
        if not takes_constants:
            vectors = [vector.repeated(batch.size) for vector in vectors]
        if mapper is not None:
            result = kernel(*vectors, partial(mapper, batch))
        else:
            result = once_per_entry(kernel, vectors) if per_entry else kernel(*vectors)
        if result.kinds & k.FAILURES:
            failures.label(
                result, id(node), lambda why, row: failure_of(node, why, vectors[0], row)
            )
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
