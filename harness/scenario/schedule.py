"""A schedule is a list of choices. Files write each stretch of equal ones as a turn: "A 3"."""

import re
from itertools import groupby

KEEP_TRYING = "!"  # "B!": B keeps retrying until its own deadline, while the others stand still
TURN = re.compile(r"\s*([\w-]+!?)(?:\s+(\d{1,5}))?\s*")


def to_turns(choices: list[str]) -> list[str]:
    return [f"{choice} {len(list(stretch))}" for choice, stretch in groupby(choices)]


def to_choices(turns: list[str]) -> list[str]:
    matches = filter(None, map(TURN.fullmatch, turns))
    return [match[1] for match in matches for _ in range(int(match[2] or 1))]
