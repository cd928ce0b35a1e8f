import pytest

pytest.register_assert_rewrite("tests.support")

collect_ignore = ["fuzz"]


@pytest.fixture
def route():
    """Tests that should take other routes parametrize this."""
    return "default"


@pytest.fixture
def db(route):
    from tests.support.routes import connect

    with connect(route) as database:
        yield database


@pytest.fixture
def write(tmp_path):
    def write_file(data, name="input.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return write_file
