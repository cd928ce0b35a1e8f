"""The words of Steed's SQL, for editors and shells."""

from typing import NamedTuple

_RESERVED = """
    ALL ALTER AND ANY AS BETWEEN CASE CREATE CROSS CURRENT_CATALOG CURRENT_DATE CURRENT_TIME
    CURRENT_TIMESTAMP CURRENT_USER DISTINCT DROP ELSE EXCEPT FALSE FETCH FOR FORCE FROM GLOB GRANT
    HAVING ILIKE INNER INSTALL INTERSECT INTO JOIN LATERAL LIKE LOCALTIME LOCALTIMESTAMP NOT NOTNULL
    NULL ON ONLY OR OUTER PARTITIONED_BY POSITIONAL QUALIFY REGEXP RETURNING REVOKE RLIKE ROLLBACK
    SELECT SESSION_USER SUMMARIZE TABLESAMPLE THEN TRUE UNCACHE UNION USING WHEN WHERE WITH XOR
"""
_KEYWORDS = """
    ALL, ANALYZE, AND, ANTI JOIN, ANY, AS, ASC, ASOF JOIN, BETWEEN, BIGINT, BOOLEAN, BY NAME, CASE,
    CAST, COPY, CREATE, CROSS JOIN, CUBE, CURRENT ROW, DATE, DECIMAL, DELETE FROM, DESC, DESCRIBE,
    DISTINCT, DOUBLE, DROP, ELSE, END, EXCEPT, EXCLUDE, EXISTS, EXPLAIN, EXTRACT, FALSE, FILTER,
    FOLLOWING, FROM, FULL JOIN, GROUP BY, GROUPING SETS, HAVING, ILIKE, IN, INNER JOIN, INSERT INTO,
    INTEGER, INTERSECT, INTERVAL, IS, JOIN, LATERAL, LEFT JOIN, LIKE, LIMIT, MISSING, NOT, NULL,
    NULLS FIRST, NULLS LAST, OFFSET, ON, OR, ORDER BY, ORDINALITY, OVER, PARTITION BY, PRECEDING,
    QUALIFY, RANGE, RECURSIVE, REPLACE, RIGHT JOIN, ROLLUP, ROWS, SELECT, SEMI JOIN, SET,
    SHOW TABLES, SUMMARIZE, TABLE, THEN, TIMESTAMP, TO, TRUE, TRUNCATE, TRY_CAST, UNBOUNDED, UNION,
    UPDATE, USING, VALUES, VARCHAR, VIEW, WHEN, WHERE, WINDOW, WITH
"""

# A table's name, or the first step of a path, needs quotes if it is one of these.
RESERVED = frozenset(_RESERVED.split())
KEYWORDS = tuple(phrase.strip() for phrase in _KEYWORDS.split(","))
# The keywords that a statement can start with.
STATEMENTS = (
    *("SELECT", "FROM", "WITH", "VALUES", "DESCRIBE", "SUMMARIZE", "EXPLAIN", "SHOW TABLES"),
    *("CREATE", "INSERT INTO", "UPDATE", "DELETE FROM", "TRUNCATE", "DROP", "COPY"),
)


class Function(NamedTuple):
    name: str
    parameters: str
    doc: str


def functions() -> list[Function]:
    """Every built-in function under each of its names, in order."""
    from steed.sql.reference import topics  # sqlglot is slow to import.

    return sorted(
        Function(alias, entry.parameters, entry.doc)
        for topic in topics().values()
        for name, entry in topic.items()
        if entry.doc
        for alias in (name, *entry.aliases)
    )
