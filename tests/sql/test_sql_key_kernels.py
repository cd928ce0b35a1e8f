"""The kernels that number and sort keys, against dicts and `sorted`."""

from random import Random

import pytest

from steed_ext import kinds as k
from steed_ext.gather import concat
from steed_ext.hashing import KeyTable, partition_ids
from steed_ext.memory import Rows
from steed_ext.nested import elements
from steed_ext.objects import from_objects, to_objects
from steed_ext.sorting import Sorter


def some_words(random, count):
    """Of every length about a word's, and often alike at both ends."""
    ends = ["", "a", "prefix:", "a longer prefix:"]
    return [
        f"{random.choice(ends)}{random.randrange(count) or ''}{random.choice(ends)}"
        for _ in range(count)
    ]


def drawn(random, pool, size):
    """(values, their vector), on one dictionary or several, with entries that repeat."""
    entries = random.choices(pool, k=random.choice([3, size // 2 + 1, 3 * size + 1]))
    cut = random.choice([0, len(entries) // 2])
    vector = concat([from_objects(piece) for piece in (entries[:cut], entries[cut:]) if piece])
    rows = random.choices(range(len(entries)), k=size)
    return [entries[row] for row in rows], vector.take(Rows(rows))


@pytest.mark.parametrize("seed", range(24))
def test_keys_are_numbered_as_a_dict_would(seed):
    random, table, known, places = Random(seed), KeyTable(seed % 3 * 50), {}, {}
    pool, width = [*some_words(random, random.choice([5, 300, 20_000])), None], 1 + seed % 4 // 3
    words = pool[:]
    for turn in range(5):
        if turn == 3 and seed % 2:
            pool += range(len(pool) // 3 + 1)
        if seed % 6 == 2 and turn in (0, 3):  # Bytes that spell the same, alone and then mixed.
            pool = [None if word is None else word.encode() for word in words] + words * turn
        size = random.choice([0, 1, 257, 6000])
        columns, vectors = zip(*(drawn(random, pool, size) for _ in range(width)), strict=True)
        keys, vectors = list(zip(*columns, strict=True)), list(vectors)
        found = [-1 if None in key else known.get(key, -1) for key in keys]
        assert list(table.find(vectors, size)) == found
        before = len(known)
        ids, new = table.assign(vectors, size)
        assert list(ids) == [known.setdefault(key, len(known)) for key in keys]
        assert [keys[row] for row in new] == list(known)[before:]
        for key, place in zip(keys, partition_ids(vectors, size, 7), strict=True):
            assert places.setdefault(key, place) == place


@pytest.mark.parametrize("seed", range(12))
def test_strings_sort_as_python_sorts_them(seed):
    random, descending = Random(seed), bool(seed % 2)
    pool, size = some_words(random, random.choice([1, 5, 2000])), random.choice([30, 3000])
    (first, a), (second, b) = drawn(random, pool, size), drawn(random, pool, size)
    sorter = Sorter([(a, descending, False), (b, False, False)], size, size)
    for piece in sorter.split(3):
        sorter.finish(piece)
    by_second = sorted(range(size), key=second.__getitem__)
    assert list(sorter.rows()) == sorted(by_second, key=first.__getitem__, reverse=descending)


@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4], [0, 2, 3], [0, 3, 2], [2, 3], [0, 2], [0, 0, 3]])
def test_elements_of_all_arrays_or_of_some(rows):
    values = [[1, "a"], None, [], ["b"], 5]
    offsets, items = elements(from_objects(values).take(Rows(rows)), k.STRINGS)
    items = to_objects(items)
    expected = [values[row] if isinstance(values[row], list) else [] for row in rows]
    assert [items[offsets[i] : offsets[i + 1]] for i in range(len(rows))] == expected
