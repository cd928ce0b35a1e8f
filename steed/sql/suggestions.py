"""What a user who names a missing key may have meant."""

from collections import deque
from collections.abc import Iterable, Sequence

from steed.model.paths import closest, fold_case, format_path
from steed.model.shapes import Shape

_SHAPES_SEARCHED = 5000


def suggest(written: Sequence[str], shapes: Iterable[Shape], others: Iterable[str] = ()) -> str:
    """A path within `shapes`, or one of `others`, for keys of which the first is not there."""
    shapes = [shape.flattened for shape in shapes]
    names = [name for shape in shapes for name in shape.inside.fields]
    for size in range(len(written), 1, -1):  # One key with dots in it.
        if (joined := ".".join(written[:size])) in names:
            return format_path([joined])
    pending: deque[tuple[tuple[str, ...], Shape]] = deque(((), shape) for shape in shapes)
    wanted = fold_case(written[0])
    for _ in range(_SHAPES_SEARCHED):  # The same key, further in.
        if not pending:
            break
        path, shape = pending.popleft()
        for name, inner in shape.flattened.inside.fields.items():
            if fold_case(name) == wanted:
                return format_path((*path, name))
            pending.append(((*path, name), inner))
    near = closest(written[0], [*names, *others])
    return format_path([near]) if near else ""


def did_you_mean(path: str) -> str:
    """Quotes set a plain path apart; one that has its own must be typed just as it is shown."""
    return f"did you mean {path}?" if '"' in path else f'did you mean "{path}"?'
