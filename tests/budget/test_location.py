"""What a location means."""

import os

import pytest

from budget import Ledger


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "address",
    [
        *("localhost:6379", "localhost:6379/0", "[::1]:5432", "10.0.0.5", "localhost", "db.example.com"),
        *("host=db dbname=app", "dbname=app.db", "Server=db;Database=app", "me@db", "redis.sock"),
        *("sqlite:budget.db", "file:budget.db?mode=rwc", ":memory:", "$DATABASE_URL", "env:NOT_SET"),
    ],
)
def test_an_address_makes_no_file(address):
    with pytest.raises(ValueError, match=r"looks like an address|is not set"):
        Ledger.create(address, cap=100)
    assert os.listdir() == []


@pytest.mark.parametrize(
    "name", ["budget", "run-12:30.db", "day=3.sqlite", "./localhost:6379", "预算 1.ledger"]
)
def test_a_file_may_have_an_odd_name(name):
    Ledger.create(name, cap=100).close()
    assert os.listdir() == [name.removeprefix("./")]


def test_env_names_a_variable_that_holds_the_location(location, monkeypatch):
    monkeypatch.setenv("LEDGER", location)
    Ledger.create("env:LEDGER", cap=7).close()
    with Ledger.open(location) as ledger:
        assert ledger.status()["cap"] == 7
