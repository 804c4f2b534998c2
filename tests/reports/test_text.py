import sys
import unicodedata

import pytest

from harness.reports.text import clipped, printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("plain 预算 é C:\\dir", "plain 预算 é C:\\dir"),
        ("\x1b[2J", r"\x1b[2J"),
        ("\x9b31m", r"\x9b31m"),
        ("a\r\nPASS\t\0", r"a\r\nPASS\t\x00"),
        ("预\udc80", r"预\udc80"),
        ("\u202egnp.exe\u2028", r"\u202egnp.exe\u2028"),
    ],
)
def test_printable(text, shown):
    assert printable(text) == shown
    assert printable(shown) == shown


def test_no_character_stays_that_a_terminal_obeys_or_xml_forbids():
    shown = set(printable("".join(map(chr, range(sys.maxunicode + 1)))))
    assert not {unicodedata.category(char) for char in shown} & {"Cc", "Cf", "Cs", "Cn", "Zl", "Zp"}


def test_clipped():
    assert clipped("x" * 10, 10) == "x" * 10
    assert clipped("x" * 11, 10) == "xxxxxxx..."
    assert clipped("\0" * 5, 11) == r"\x00\x00..."
