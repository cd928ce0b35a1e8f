import pytest

import steed
from steed.storage import connection
from steed.storage.filesystem import FileSystem
from tests.storage.operations import SMALL_PARTS


@pytest.fixture
def unsynced(monkeypatch):
    """Real syncs take most of the time, and change nothing that these tests can see."""
    settings = connection._settings
    monkeypatch.setattr(connection, "_settings", lambda _: settings(False))
    monkeypatch.setattr(FileSystem, "sync", lambda *_: None)


@pytest.fixture
def spread(tmp_path, monkeypatch, unsynced):
    """An empty database, `db`, with small parts and the further segments `a` and `b`."""
    monkeypatch.setattr(*SMALL_PARTS)
    with steed.connect(tmp_path / "db", threads=1) as db:
        for name in "ab":
            db.add_segment(tmp_path / name)
        yield db
