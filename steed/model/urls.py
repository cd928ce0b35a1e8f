"""The names of inputs: tells URLs from paths, and keeps their secrets out of what is shown."""

import re

CSV_HINT = 'convert it to JSON or Parquet, or in Python: db.insert("t", pyarrow.csv.open_csv(path))'

_URL = re.compile(r"(?:[a-z][\w+.-]*::)*[a-z][\w+.-]+://", re.IGNORECASE)
# A password may hold any character, so all up to the @ goes, unless the colon is that of a port.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/?#]*|[^/?#:\[]*:(?!\d+[/?#]|:\w+://)[^@]*)@")
_QUERY = re.compile(r"[?#].*", re.DOTALL)
_QUOTED_URL = re.compile(r"(?<=\w)://[^'\n]*")


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def public_name(name: str) -> str:
    """A URL without its credentials and its query string. A path stays as it is."""
    return _QUERY.sub("", _CREDENTIALS.sub("", name)) if is_url(name) else name


def mask_secrets(text: str) -> str:
    """The text at the same length, with stars for the credentials and query strings of URLs."""

    def stars(found: re.Match[str]) -> str:
        return "*" * len(found[0])

    return _QUOTED_URL.sub(lambda url: _QUERY.sub(stars, _CREDENTIALS.sub(stars, url[0])), text)


def file_alias(name: str) -> str:
    """What a query calls a file that it gives no alias."""
    return public_name(name).rstrip("/").rpartition("/")[2].partition(".")[0]
