"""Several agents, one budget, a timeout, a stream, a late bill and a breach. It needs no key or network."""

import csv
import multiprocessing
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from agent import Agent
from openai import APITimeoutError
from stub_provider import StubProvider

from budget import BoundBreached, BudgetExceeded, BudgetFrozen, Ledger

CAP_CENTS = 200
AGENTS = ("ada", "bo", "cy")


def work_until_refused(name: str, path: Path, base_url: str) -> str:
    """One agent's life, in a process of its own."""
    with Ledger.open(path) as ledger:
        agent = Agent(ledger, base_url)
        try:
            for number in range(1, CAP_CENTS):
                agent.ask(f"{name}-{number}", "hello")
        except BudgetExceeded as refusal:
            return str(refusal)
    return f"{name} ran out of work"


def operator(*arguments: str | Path) -> None:
    print("  $ budget", *(part.name if isinstance(part, Path) else part for part in arguments), flush=True)
    subprocess.run([sys.executable, "-m", "budget", *map(str, arguments)], check=True)


def show_books(ledger: Ledger, provider: StubProvider) -> None:
    billed = sum(cents for _, cents, _ in provider.books)
    print(f"  provider billed {billed}, exposure {ledger.exposure()}, cap {ledger.status()['cap']}\n")


def story(path: Path, ledger: Ledger, provider: StubProvider) -> None:
    agent = Agent(ledger, provider.url)

    print("1. A request times out. The provider may have done the work, so its maximum stays held.")
    try:
        agent.ask("report", "slow", timeout_s=1)
    except APITimeoutError:
        operator("calls", path, "--state", "unknown")
    show_books(ledger, provider)

    print("2. An answer is streamed. Its maximum is held until the last chunk brings the bill.")
    for text in agent.stream("draft", "hello"):
        print(f"  {text!r} arrives at an exposure of {ledger.exposure()}")
    show_books(ledger, provider)

    print("3. Three agents in three processes spend until the budget refuses them.")
    with ProcessPoolExecutor(len(AGENTS), multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(work_until_refused, name, path, provider.url) for name in AGENTS]:
            print(" ", job.result())
    show_books(ledger, provider)

    print("4. The provider's bills arrive. The late one releases what the timeout held too much.")
    bills = path.with_name("bills.csv")
    with bills.open("w", newline="") as file:
        csv.writer(file).writerows([("op", "charged", "evidence"), *provider.books])
    operator("reconcile-file", path, bills)
    show_books(ledger, provider)

    print("5. The provider ignores the token limit. The true charge is recorded, and the ledger freezes.")
    operator("set-cap", path, "300", "--reason", "second batch")
    try:
        agent.ask("summary", "greedy")
    except BoundBreached as breach:
        print(f"  {breach} (its answer is kept: {breach.result.choices[0].message.content!r})")
    try:
        agent.ask("one-more", "hello")
    except BudgetFrozen as refusal:
        print(" ", refusal)
    operator("audit", path)
    show_books(ledger, provider)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, StubProvider() as stub:
        location = Path(folder, "budget.db")
        with Ledger.create(location, cap=CAP_CENTS) as shared:
            story(location, shared, stub)
