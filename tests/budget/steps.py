"""Short ways to bring a call into a state, and to run a program that uses the ledger."""

import subprocess
import sys
import textwrap


def reserve(ledger, op, maximum=60, **options):
    return ledger.reserve(op, "search", {"q": "x"}, maximum, "price-v1", **options)


def claim(ledger, op, maximum=60):
    return ledger.claim(op, "search", {"q": "x"}, maximum, "price-v1")


def dispatch(ledger, op, maximum=60):
    assert reserve(ledger, op, maximum) == "reserved"
    assert claim(ledger, op, maximum) is not None


def breach(ledger, op="breach"):
    dispatch(ledger, op, 1)
    assert ledger.reconcile(op, 2, f"{op}-bill") == "bound_breached"


def change_store(url, statement, *command):
    import psycopg  # not at the top: many small programs import this module
    import redis

    if url.startswith("postgresql"):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)
    else:
        with redis.Redis.from_url(url) as client:
            client.execute_command(*command)


def python(source, *arguments, timeout_s=120):
    """Run a program in a new interpreter: pytest's own process is not safe to fork."""
    command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
