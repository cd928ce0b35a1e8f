"""What Steed should give back, by the standard `json` and plain Python alone."""

import json
import math
from decimal import Decimal


def _fraction(text):
    """A float if a double can stand for the digits; else every digit is kept."""
    digits = text.lower().partition("e")[0].lstrip("-").replace(".", "").strip("0")
    value = float(text)
    fits = len(digits) <= 17 and math.isfinite(value) and (value != 0 or not digits)
    return value if fits else Decimal(text)


DECODER = json.JSONDecoder(parse_float=_fraction)


def load(text):
    return DECODER.decode(text if isinstance(text, str) else text.decode("utf-8"))


def load_lines(data):
    return [load(line) for line in data.split(b"\n") if line.strip()]


def dump(value, ascii_only=True):
    """Like `json.dumps`, but a Decimal is a number."""
    if isinstance(value, dict):
        pairs = (f"{dump(key, ascii_only)}:{dump(item, ascii_only)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(dump(item, ascii_only) for item in value) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=ascii_only)


def dump_lines(documents, ascii_only=True):
    text = "".join(dump(document, ascii_only) + "\n" for document in documents)
    return text.encode("utf-8", "backslashreplace")  # A lone surrogate becomes its JSON escape.


def strict(value):
    """A form in which 1, 1.0 and true differ, as do the two zeros, and NaN equals itself."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [strict(item) for item in value]
    return value if value is None or type(value) in (str, int) else (repr(value),)


def assert_same(actual, expected):
    """Compares one document at a time, so that a failure shows only the first difference."""
    actual = list(actual)
    for i, (found, wanted) in enumerate(zip(actual, expected, strict=False)):
        assert strict(found) == strict(wanted), f"document {i}"
    assert len(actual) == len(expected)


def project(value, paths):
    """MongoDB's projection: containers on the way to a path stay, and scalars are dropped."""
    if isinstance(value, list):
        return [project(item, paths) for item in value if isinstance(item, dict | list)]
    kept = {}
    for key, item in value.items():
        rests = [path[1:] for path in paths if path[0] == key]
        if () in rests:
            kept[key] = item
        elif rests and isinstance(item, dict | list):
            kept[key] = project(item, rests)
    return kept


def paths_in(value):
    """Each run of keys that leads somewhere; arrays take no step."""
    if isinstance(value, list):
        return {path for item in value for path in paths_in(item)}
    if isinstance(value, dict):
        return {(key, *rest) for key, item in value.items() for rest in {(), *paths_in(item)}}
    return set()


def path_text(path):
    return ".".join('"' + key.replace('"', '""') + '"' for key in path)
