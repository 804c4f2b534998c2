from pathlib import Path

import pytest

from budget import Ledger

SERVERS = ["postgresql", "redis"]


def empty_location(request, kind):
    if kind == "sqlite":
        return str(request.getfixturevalue("tmp_path") / "budget.db")
    return request.getfixturevalue(f"{kind}_server").fresh_url()


@pytest.fixture(params=["sqlite", *SERVERS])
def location(request):
    """An empty place for ledgers, on each store in turn."""
    return empty_location(request, request.param)


@pytest.fixture(params=SERVERS)
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture(scope="session")
def postgresql_programs(postgresql_server):
    """The folder of initdb and postgres."""
    return Path(postgresql_server._ask("SELECT setting FROM pg_config WHERE name = 'BINDIR'"))


@pytest.fixture
def ledger(location):
    with Ledger.create(location, cap=100) as ledger:
        yield ledger


@pytest.fixture
def path(tmp_path):
    return tmp_path / "budget.db"


@pytest.fixture
def file_ledger(path):
    """For tests of what lies above the stores."""
    with Ledger.create(path, cap=100) as ledger:
        yield ledger
