"""What must be the same in every process of a cluster, as they exchange plans and raw buffers."""

import sys
from pathlib import Path

from xxhash import xxh3_64

from steed.model.errors import Error
from steed.storage.part_file import FORMAT_VERSION
from steed.version import __version__

INSTALL_HINT = "install the same Steed and Python for the client, the scheduler and every worker"


def _build() -> str:
    """Of the source, so that it is the same on every platform."""
    digest = xxh3_64()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


IDENTITY = {
    "Steed": __version__,
    "Python": "{}.{}".format(*sys.version_info),
    "storage format": str(FORMAT_VERSION),
    "Steed build": _build(),
}


def check_same(who: str, theirs: dict[str, str], clients: dict[str, str]) -> None:
    for name, wanted in clients.items():
        if (found := theirs.get(name)) != wanted:
            raise Error(f"{who} has {name} {found}, and this client has {wanted}", INSTALL_HINT)
