from hypothesis import given, settings
from hypothesis import strategies as st

from harness.reports.timeline import Gap, abridged
from harness.results import Moment


def steps(worker, count):
    return [Moment(worker, action="write")] * count


def test_a_short_timeline_is_whole():
    assert abridged(steps("A", 40), 40) == list(range(40))
    assert abridged([], 40) == []


def test_calls_switches_and_faults_outlast_plain_steps():
    timeline = [
        Moment("A", call="reserve(a, 60)"),
        *steps("A", 100),
        *steps("B", 100),
        Moment("B", fault="disk full"),
        *steps("B", 100),
        Moment("B", answer="True"),
    ]
    shown = [0, 1, Gap(97), 99, 100, 101, 102, Gap(97), 200, 201, 202, Gap(98), 301, 302]
    assert abridged(timeline, 11) == shown


def test_a_long_history_keeps_its_start_its_last_kill_and_its_end():
    timeline = [Moment("A", call="reserve(a, 1)", answer="True")] * 10_000
    timeline[5000] = Moment("A", fault="killed")
    assert abridged(timeline, 10) == [0, 1, 2, 3, Gap(4996), 5000, Gap(4994), *range(9995, 10_000)]


MOMENTS = st.builds(
    Moment,
    st.sampled_from("AAAB"),
    call=st.sampled_from(["", "", "c"]),
    fault=st.sampled_from(["", "", "m"]),
)


@settings(max_examples=40, deadline=None, database=None)
@given(st.lists(MOMENTS, min_size=11, max_size=60))
def test_every_line_is_shown_or_counted(timeline):
    shown = abridged(timeline, 10)
    position = 0
    for entry in shown:
        assert isinstance(entry, Gap) or entry == position
        position += entry.lines if isinstance(entry, Gap) else 1
    assert position == len(timeline)
    assert len(shown) < 20
