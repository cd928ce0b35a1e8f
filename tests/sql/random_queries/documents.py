"""Random documents of one kind a path, which DuckDB can hold too.

Floats are small multiples of a quarter, so that sums are exact in any order.
"""

WORDS = (
    "a",
    "",
    "ab",
    "abc",
    "b",
    "B",
    "ba",
    "a%",
    "é",
    "日本",
    "a long string of words",
    "a long s",
)
TIMES = (
    "2020-02-29 12:30:00",
    "2020-01-31 00:00:00",
    "2020-03-01 00:00:00",
    "2020-03-01 23:59:59.25",
    "2020-12-31 18:00:07",
    "2021-01-03 06:45:10",
    "1999-12-31 23:00:00",
    "1969-07-20 20:17:40",
)
DUCKDB_COLUMNS = {
    "id": "BIGINT",
    "k": "BIGINT",
    "n": "BIGINT",
    "wide": "BIGINT",
    "x": "DOUBLE",
    "s": "VARCHAR",
    "b": "BOOLEAN",
    "ts": "VARCHAR",
    "o": "STRUCT(n BIGINT, s VARCHAR, p STRUCT(x DOUBLE, b BOOLEAN))",
    "ns": "BIGINT[]",
    "items": "STRUCT(n BIGINT, s VARCHAR, xs DOUBLE[])[]",
}
# Too far apart for a join to index them by their value, and too large to multiply.
WIDE = tuple(n * 7**power for power in (3, 11, 20) for n in (1, -1, 2))


def make_documents(random, count):
    """One document has every path, as it is an error to name a path that a table has never held."""
    whole = random.randrange(max(count, 1))
    gaps = random.choice((0, 0.05, 0.1, 0.1, 0.2))
    top = random.choice((3, 6, 6, 12))
    words = WORDS[: random.choice((3, 6, len(WORDS)))]

    def document(i):
        def is_there():
            return i == whole or random.random() >= gaps

        def sparse(**members):
            kept = [(key, value) for key, value in members.items() if is_there()]
            random.shuffle(kept)
            return {key: value if is_there() else None for key, value in kept}

        def some(make):
            return [make() if is_there() else None for _ in range(random.randint(i == whole, 3))]

        def small():
            return random.randint(-1, top)

        def quarter():
            return random.randint(-2, 2 * top) / random.choice((1, 2, 4))

        def word():
            return random.choice(words)

        return {"id": i} | sparse(
            k=i // 4,  # Rises through the parts, so that their statistics differ.
            n=small(),
            wide=random.choice(WIDE),
            x=quarter(),
            s=word(),
            b=random.random() < 0.5,
            ts=random.choice(TIMES),
            o=sparse(n=small(), s=word(), p=sparse(x=quarter(), b=random.random() < 0.5)),
            ns=some(small),
            items=some(lambda: sparse(n=small(), s=word(), xs=some(quarter))),
        )

    return [document(i) for i in range(count)]
