"""Where the JSON fuzzer starts: a few inputs, and the tokens of JSON."""

TEXTS = [
    b'{"a":1,"b":[true,null,{"c":-2.5e3}],"d":"\\u00e9\\ud83d\\ude00\\n"}\n{"a":"x","b":[]}\n',
    b'[{"a":[[1,2],[],[[3]]]},\n {"a":{"a":{},"a":NaN}}]',
    b'{\n "a": [\n  {"b": 12345678901234567890},\n  {"b": 0.1234567890123456789}\n ]\n}\n',
    '\ufeff{"a key that is longer than sixteen or thirty-two bytes":"é€😀"}\r\n'.encode() * 2,
    b'{"a":{"n":1}}\n{"a":[oops]}\n{"a":{"n":"cut\n{"a":[{"n":-Infinity}]}\n',
    b"".join(b'{"a":[{"n":%d,"s":"%d"}]}\n' % (n * 300, n % 3) for n in range(12)),
]
SETTINGS = [
    b"\x00\x00",
    b"\x01\x10",
    b"\x02\x05",
    b"\x0c\x21",
    b"\x30\x08",
    b"\x40\x00",
    b"\x00\xff",
]

TOKENS = [
    *b'{ } [ ] {} [] : , " "a": "b": null true false NaN Infinity -Infinity -0 0.0 e+ E-'.split(),
    *rb"\" \\ \/ \b \u0000 \u0061 \ud83d \ude00 \uffff".split(),
    *b"9223372036854775807 9223372036854775808 1.7976931348623157e308 5e-324 1e999999999".split(),
    *(b"}\n{", b"\r\n", b"\x1e", b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\xf4\x8f\xbf\xbf", b"[" * 64),
]


def write_seeds(corpus):
    for i, text in enumerate(TEXTS):
        for settings in SETTINGS:
            (corpus / f"seed-{i}-{settings.hex()}").write_bytes(settings + text)
