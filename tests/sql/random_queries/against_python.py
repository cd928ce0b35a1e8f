"""Tables of mixed kinds, and the plain Python reference's answers on them."""

import json

from ..rows import difference
from .mixed_queries import MixedQueryMaker
from .reference import Failure, Run
from .trials import Expected

_SMALL = (1, 1.0, 2, 2.0, 0, 2.5, 3, -1)
_LARGE = (9007199254740993, 9007199254740992.0, 9223372036854775807)
_STRINGS = ("a", "b", "ab", "", "1", "é")
_ARRAYS = ([], [1], [1.0], [2, "a", None], ["b", 2.0], [[2], {"x": 1}])
_OBJECTS = ({}, {"x": 1, "y": "a"}, {"y": "a", "x": 1.0}, {"x": None})
_KINDS = (_SMALL, _STRINGS, (True, False), _ARRAYS, _OBJECTS, _LARGE, (None,))
# So that every path has every kind, and no query is refused for what the table's tree shows.
_EVERY_KIND = (1, "a", True, [2, "a", True, [2], {"x": 1}], {"x": 1})
_STAND_INS = (
    {"boolean": None, "number": None, "string": None},
    {"boolean": True, "number": 1, "string": "a"},
    {"boolean": False, "number": 77, "string": "z"},
)


def _documents(random, count):
    weights = [8, *(random.choice((0.3, 1, 3)) for _ in _KINDS[1:])]

    def value():
        return random.choice(random.choices(_KINDS, weights)[0])

    def members():
        inner = random.choice(({"x": value()}, {"x": value()}, value(), [{"x": value()}, {}, 1]))
        return {"a": value(), "b": value(), "n": random.choice(_SMALL), "o": inner}

    documents = [
        {key: each for key, each in members().items() if random.random() > 0.12}
        for _ in range(count)
    ]
    for key in ("a", "b", "n", "o"):
        for document, each in zip(random.sample(documents, 5), _EVERY_KIND, strict=True):
            document[key] = {"x": each} if key == "o" else each
    return [{"id": i, "g": random.randrange(3)} | each for i, each in enumerate(documents)]


class AgainstPython:
    name = "python"

    def __init__(self, random, is_small):
        sizes = {"t": 7, "u": 6} if is_small else {"t": 14, "u": 9}
        self._documents = {name: _documents(random, size) for name, size in sizes.items()}
        self.tables = {name: list(map(json.dumps, each)) for name, each in self._documents.items()}
        self.maker = MixedQueryMaker(random)

    def expected(self, query):
        try:
            return Expected(query.tree.rows(Run(self._documents), {}))
        except Failure:
            first, *others = (query.tree.rows(Run(self._documents, s), {}) for s in _STAND_INS)
        depends = any(difference(first, other, query.ordered) for other in others)
        return Expected(None if depends else first, may_fail=True)

    def second_opinion(self, query):
        return None
