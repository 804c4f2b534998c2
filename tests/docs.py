import re

from tests.cli import ROOT


def examples(page, language):
    """The fenced blocks of that language on a page of the manual."""
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found
