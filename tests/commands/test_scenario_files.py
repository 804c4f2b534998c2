import pytest

from harness.documents import MAX_FILE_BYTES
from harness.errors import UsageError
from harness.scenario import bundled
from harness.scenario.files import load_scenario, save_scenario, scenario_paths
from harness.scenario.format import Action, Fault, Origin, Result, Scenario, Survivors
from harness.scenario.golden import differences, load_golden

CLEAN = (
    'cap = 50\nsteps = [\n{ call = "reserve", op = "a", amount = 6, crash = "reserve_after_commit" },\n]\n'
)


def written(folder, text, name="story.toml"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "# Our story\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("cap", "Cap").replace('call = "reserve"', 'CALL = "Reserve"'),
        CLEAN.replace("reserve_after_commit", "Reserve after-commit"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, tmp_path):
    expected = Scenario(
        cap=50, actions=[Action("A", "reserve", "a", 6, crash="reserve_after_commit")], format=1
    )
    assert load_scenario(written(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("amount", "amuont", "unknown key 'amuont'. Did you mean 'amount'?"),
        ('"reserve"', '"resreve"', "unknown call 'resreve'. Did you mean 'reserve'?"),
        ("after_commit", "after_comit", "Did you mean 'reserve_after_commit'?"),
        ("reserve_after", "claim_after", "`reserve` never reaches claim_after_commit"),
        ("= 6,", '= "6",', "Expected `int"),
        ("= 6,", "= 0,", "an amount of 1 or more"),
        (" amount = 6,", "", "takes one `amount`"),
        (' op = "a",', "", "needs an `op`"),
        ("cap = 50", "cap = 50\nCAP = 60", "given twice"),
        ("cap = 50", "format = 3", "Upgrade budget-harness"),
        ("cap = 50", 'kind = "guard"', "only a ledger has commit points"),
        ("]\n", "", "not valid TOML"),
        (CLEAN, "", "needs `steps`"),
        (CLEAN, "steps = [" + '{ call = "restart" },' * 200 + "]", "more than 120 processes"),
        (CLEAN, 'steps = [{ together = [{ call = "open" }], schedule = ["Z 1"] }]', "'Z 1' is not a turn"),
    ],
)
def test_a_mistake_is_named_with_its_file(old, new, message, tmp_path):
    with pytest.raises(UsageError, match=r"story\.toml") as caught:
        load_scenario(written(tmp_path, CLEAN.replace(old, new)))
    assert message in str(caught.value)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UsageError, match="limit of 16 MiB"):
        load_scenario(tmp_path / "huge.toml")


def test_a_saved_scenario_reads_back_equal(tmp_path):
    cut = Fault("power_cut", 0, Survivors(1, 2, "head", 0))
    group = [
        Action("A", "reserve", 'a"\n', 5, arguments={"Q": "x"}, fault=cut),
        Action("B", "reserve", "b", bad_amount=False),
    ]
    found = Origin("race", "w", "overspend", "g.py:T", expected=Result({}, 0, states={}, frozen=False))
    scenarios = [
        Scenario("Story", actions=[Action(together=group, schedule=turns)], found=found)
        for turns in ([], ["B! 2"])
    ]
    for scenario in (*scenarios, *map(load_scenario, scenario_paths(bundled.SCENARIOS).values())):
        save_scenario(scenario, tmp_path / "saved.toml")
        assert load_scenario(tmp_path / "saved.toml") == scenario


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ('{"a": {"outcomes": {}, "exposure": NaN}}', "Make it a number"),
        ("[]", "an object keyed by scenario"),
        ('{"a": {"outcomes": {}}}', "missing required field `exposure`"),
        ('{"a": {"outcomes": {}, "exposure": 0, "frozn": true}}', "Did you mean 'frozen'?"),
        ('{"a": {"outcomes": {}, "exposure": 0, "exposure": 1}}', "given twice"),
    ],
)
def test_a_broken_golden_file_is_named_with_the_cause(text, message, tmp_path):
    with pytest.raises(UsageError, match=r"golden\.json") as caught:
        load_golden(written(tmp_path, text, "golden.json"))
    assert message in str(caught.value)


def test_only_what_a_target_can_show_is_compared():
    expected, seen = Result({"Reserved": 1}, 60, 73, {"reserved": 1}), Result({"reserved": 1}, 60)
    assert differences(expected, seen, snapshot=False, commit_hook=False) == []
    assert differences(expected, seen, snapshot=True, commit_hook=True) == [
        "exit_code: expected 73, seen null",
        'states: expected {"reserved": 1}, seen null',
    ]
