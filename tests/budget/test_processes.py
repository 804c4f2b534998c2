"""Many processes and threads on one ledger: races, forks and kills."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from budget import Ledger
from tests.budget.provider import PRICE, Provider
from tests.budget.steps import claim, python, reserve

# The start of a program that forks `count` workers from one barrier and prints what each returned.
RACE = """
import json, multiprocessing, os, sys
from budget import Ledger
from budget.stores import Settings, store_at
from tests.budget.steps import claim, reserve
location = sys.argv[1]
store_at(location, Settings("default", 1, False))  # loads the driver once, for all workers

def race(work, count=6):
    context = multiprocessing.get_context("fork")
    barrier, answers = context.Barrier(count), context.Queue()
    def run(number):
        barrier.wait(60)
        answers.put(work(number))
    workers = [context.Process(target=run, args=(number,)) for number in range(count)]
    for worker in workers:
        worker.start()
    print(json.dumps([answers.get(timeout=60) for _ in workers]))
    for worker in workers:
        worker.join(60)
"""


def race(source, location):
    return [json.loads(line) for line in python(RACE + source, location).splitlines()]


def test_racing_creates_share_one_budget_and_one_claim(location):
    source = """
def work(number):
    with Ledger.create(location, cap=101, name=name) as ledger:
        reserve(ledger, "shared", 1)
        return [reserve(ledger, str(number), 30), claim(ledger, "shared", 1) is not None]
for name in "abc":
    race(work)
"""
    for answers in race(source, location):
        outcomes, claims = zip(*answers, strict=True)
        assert (Counter(outcomes), sum(claims)) == ({"reserved": 3, "budget_exceeded": 3}, 1)


def test_busy_writers_on_an_inherited_handle_keep_the_totals_and_the_rate_limit(location):
    source = """
def work(number):
    admitted = 0
    for turn in range(12):
        op = f"{number}-{turn}"
        if reserve(ledger, op, 5):
            assert claim(ledger, op, 5) and ledger.reconcile(op, 2, op)
            admitted += 1
    return admitted
for name, limit in (("free", None), ("limited", 25)):
    with Ledger.create(location, cap=1000, name=name, calls_per_minute=limit, timeout_s=60) as ledger:
        race(work)
        print(json.dumps([ledger.exposure(), ledger.check()]))
"""
    free, free_books, limited, limited_books = race(source, location)
    assert (sum(free), free_books, sum(limited), limited_books) == (72, [144, []], 25, [50, []])


def test_a_child_keeps_its_writes_when_the_parent_closes_the_inherited_handle(path):
    source = """
        import os, sys
        from budget import Ledger
        from tests.budget.steps import reserve
        ledger = Ledger.create(sys.argv[1], cap=100)
        reserve(ledger, "parent", 1)
        (child_wrote, tell_parent), (parent_closed, tell_child) = os.pipe(), os.pipe()
        if os.fork() == 0:
            own = Ledger.open(sys.argv[1])
            reserve(own, "before", 2)
            os.write(tell_parent, b".")
            os.read(parent_closed, 1)
            reserve(own, "after", 4)
            reserve(ledger, "inherited", 8)
            os._exit(0)
        os.read(child_wrote, 1)
        ledger.close()
        os.write(tell_child, b".")
        os.wait()
    """
    python(source, path)
    with Ledger.open(path) as ledger:
        assert ledger.exposure() == 15


def test_threads_share_a_handle(ledger):
    def work(number):
        op = str(number % 20)
        return reserve(ledger, op, 10), claim(ledger, op, 10) is not None

    with ThreadPoolExecutor(8) as pool:
        outcomes, claims = zip(*pool.map(work, range(60)), strict=True)
    assert (outcomes.count("reserved"), sum(claims), ledger.exposure()) == (10, 10, 100)


AGENTS = """
import contextlib, random, signal, time
from budget import AlreadyDispatched, BudgetExceeded, guarded_call
from tests.budget.provider import PRICE, request

def agent(tell_killer):
    with Ledger.open(location, timeout_s=60) as ledger, contextlib.suppress(BudgetExceeded):
        for op in map(str, range(1000)):  # every agent tries the same ops, as after a restart
            with contextlib.suppress(AlreadyDispatched):
                def send():
                    os.write(tell_killer, b".")
                    return request(int(sys.argv[2]), "ok", op)
                guarded_call(ledger, send, op=op, tool="t", arguments={}, maximum=10, quote="q",
                             bill=lambda result: (PRICE, op))
    os.write(tell_killer, b"!")

context, chance = multiprocessing.get_context("fork"), random.Random(1)
news, tell_killer = os.pipe()
def start():
    (process := context.Process(target=agent, args=(tell_killer,))).start()
    return process
agents, kills = [start() for _ in range(3)], 0
while b"!" not in os.read(news, 100):  # one kill for each request, until the budget is spent
    time.sleep(chance.uniform(0, 0.004))
    victim = agents.pop(chance.randrange(3))
    victim.kill()
    victim.join(60)
    kills += victim.exitcode == -signal.SIGKILL
    agents.append(start())
for process in agents:
    process.join(60)
print(kills)
"""


def test_agents_killed_at_random_never_make_the_provider_bill_more_than_the_cap(location):
    with Ledger.create(location, cap=300) as ledger, Provider() as provider:
        kills = int(python(RACE + AGENTS, location, provider.server_port))
        assert kills >= 3
        assert 0 < provider.billed <= ledger.exposure() <= 300
        assert ledger.exposure() > 300 - 10 - 3 * (10 - PRICE)  # the cap was binding
        assert len(set(provider.ops)) == len(provider.ops)
        assert ledger.check() == []


def test_a_fork_from_within_a_step_does_not_hang(path):
    source = """
        import os, sys
        from budget import Ledger
        def fork(point):
            os.wait() if os.fork() else os._exit(0)
        print(Ledger.create(sys.argv[1], cap=1, commit_hook=fork).reserve("a", "t", {}, 1, "q"))
    """
    assert python(source, path, timeout_s=30) == "reserved\n"


def test_a_signal_handler_may_close_the_handle_within_a_step(path):
    source = """
        import os, signal, sys
        from budget import Ledger
        signal.signal(signal.SIGTERM, lambda *_: ledger.close())
        ledger = Ledger.create(sys.argv[1], cap=1, commit_hook=lambda _: signal.raise_signal(signal.SIGTERM))
        print(ledger.reserve("a", "t", {}, 1, "q"), os.path.exists(sys.argv[1] + "-wal"))
        print(Ledger.open(sys.argv[1]).exposure())
    """
    assert python(source, path, timeout_s=30) == "reserved False\n1\n"
