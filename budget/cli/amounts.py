"""Read an amount from text exactly. Whatever would need rounding or a guess raises ValueError."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from budget import values

_MAX_CHARS = 60
_PLAIN = re.compile(r"([0-9]+)(?:[.,]([0-9]+))?")
_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}([.,][0-9]{3})+([.,][0-9]+)?")
_EXPONENT = re.compile(r"[0-9.,]+[eE][+-]?[0-9]+")
_SPACES_IN_THOUSANDS = " \u00a0\u202f'"


class Notation(NamedTuple):
    unit: Decimal | None = None  # one ledger unit in the text's terms: 0.01 from dollars to cents
    decimal_mark: str | None = None

    def read(self, text: str) -> int:
        if len(text) > _MAX_CHARS:
            raise ValueError(f"the amount {text[:20]!r}... is too long")
        whole, fraction = self._digits(text)
        if fraction and self.unit is None:
            raise ValueError(
                f"the amount {text!r} has decimals, and the ledger counts whole units: "
                "say what one is worth with --unit, such as --unit 0.01 for cents"
            )
        units = Fraction(f"{whole}.{fraction or 0}") / Fraction(self.unit or 1)
        if units.denominator != 1:
            raise ValueError(
                f"the amount {text!r} is not a whole number of {self.unit:f}, and is never rounded"
            )
        return values.amount("the amount", units.numerator, least=0)

    def _digits(self, text: str) -> tuple[str, str | None]:
        """The digits before and after the decimal mark."""
        if self.decimal_mark is None:
            if _MAYBE_THOUSANDS.fullmatch(text):
                raise ValueError(
                    f"the amount {text!r} may have thousands or decimals: "
                    "give --decimal-mark . or --decimal-mark ,"
                )
            match = _PLAIN.fullmatch(text) or _grouped(text, _SPACES_IN_THOUSANDS, ".,")
        else:
            other_mark = "," if self.decimal_mark == "." else "."
            match = _grouped(text, other_mark + _SPACES_IN_THOUSANDS, self.decimal_mark)
        if match is None and _EXPONENT.fullmatch(text):
            raise ValueError(f"the amount {text!r} has an exponent and may be rounded: save it in full")
        if match is None:
            raise ValueError(f"the amount {text!r} is not a plain number without a sign or symbol")
        return re.sub(r"\D", "", match[1]), match[2]


def _grouped(text: str, separators: str, marks: str) -> re.Match[str] | None:
    return re.fullmatch(
        rf"([0-9]+|[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+)(?:[{marks}]([0-9]+))?", text
    )
