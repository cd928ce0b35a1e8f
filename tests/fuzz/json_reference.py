"""The documents in a text, by the standard `json`. Bad input is a ValueError.

Steed differs from `json` on purpose in these ways: values may follow one another, with byte order
marks and record separators between them; an exponent has at most nine digits; and the key of the
root path may not repeat.
"""

import json
import re

from tests.support.oracle import DECODER

_BETWEEN = re.compile("[ \t\r\n\ufeff\x1e]*")


def _fraction(text):
    if len(text.lower().partition("e")[2].lstrip("+-0")) > 9:
        raise ValueError("the exponent is too long")
    return DECODER.parse_float(text)


_VALUES = json.JSONDecoder(parse_float=_fraction)
_KEYS = json.JSONDecoder(object_pairs_hook=lambda pairs: [key for key, _ in pairs])


def documents_in(data, root, wrap):
    text = data.decode("utf-8")
    found, at, only_arrays = [], 0, True
    while (start := _BETWEEN.match(text, at).end()) < len(text):
        value, at = _VALUES.raw_decode(text, start)
        if text[at - 1] not in '}]"' and text[at : at + 1] not in " \t\r\n":
            raise ValueError("a value runs into the next")
        if root:
            if not isinstance(value, dict) or _KEYS.raw_decode(text, start)[0].count(root) != 1:
                raise ValueError("no single root")
            found += value[root] if isinstance(value[root], list) else [value[root]]
        else:
            only_arrays = only_arrays and isinstance(value, list) and not wrap
            found += value if only_arrays else [value]
    if wrap:
        return [{wrap: value} for value in found]
    if not all(isinstance(value, dict) for value in found):
        raise ValueError("a document is no object")
    return found
