"""Fixtures for every test folder."""

from contextlib import closing

import pytest

from harness import servers


@pytest.fixture(scope="session")
def postgresql_server():
    """A private PostgreSQL. Call `fresh_url()` for an empty database. If it is missing, the test fails."""
    with closing(servers.start("postgresql")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    """A private Redis. Call `fresh_url()` for an empty database. If it is missing, the test fails."""
    with closing(servers.start("redis")) as server:
        yield server
