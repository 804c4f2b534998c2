"""Find where a bill file says its currency, so that no amount is booked in another."""

import re
from collections.abc import Sequence

# Enough to know a currency in a column of any name; a column named for it may hold any other.
_COMMON_CODES = frozenset(
    re.findall(
        r"\w+",
        "AED ARS AUD BRL CAD CHF CLP CNY COP CZK DKK EUR GBP HKD HUF IDR ILS INR JPY KRW MXN MYR NGN NOK "
        "NZD PHP PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR",
    )
)
_NAMES_A_CURRENCY = re.compile(
    r"(?<!con)currenc|\b(ccy|curr?)\b|währung|waehrung|devise|moneda|moeda|valuta|通貨|币种"
)
_HOLDS_A_CODE = re.compile(r"^(billing|pricing|invoice|payment)?\W?currency$|currency\W?(code|id)$")
_FIGURE = re.compile(r"[-+\d.,:/\seETZ]*")  # an amount, a rate or a date, as under CostInBillingCurrency


class CurrencyCheck:
    """Takes the header in lower case, and the positions of the columns that the user's options name."""

    def __init__(
        self,
        currency: str,
        header: Sequence[str],
        op: int,
        charged: int,
        evidence: int,
        chosen: int | None = None,
    ) -> None:
        self._currency = currency
        self._header = header
        others = [position for position in range(len(header)) if position not in (op, charged, evidence)]
        named = [position for position in others if _NAMES_A_CURRENCY.search(header[position])]
        if chosen is not None:
            named = [] if chosen == charged else [chosen]
        self._named = named
        self._always = {at for at in named if at == chosen or _HOLDS_A_CODE.search(header[at])}
        is_money = currency.upper() in _COMMON_CODES
        self._unnamed = others if is_money and not named and chosen is None else []
        in_title = set(re.findall(r"\w+", header[charged].upper())) & _COMMON_CODES
        if is_money and in_title - {currency.upper()}:
            raise ValueError(f"the column {header[charged]!r} is not in the ledger's currency, {currency!r}")

    def check(self, cells: Sequence[str]) -> None:
        shown = [at for at in self._named if at in self._always or not _FIGURE.fullmatch(cells[at])]
        shown += [at for at in self._unnamed if at < len(cells) and cells[at] in _COMMON_CODES]
        for at in shown:
            if cells[at].casefold() != self._currency.casefold():
                raise ValueError(
                    f"the currency is {cells[at]!r} under {self._header[at]!r}, and the ledger's is "
                    f"{self._currency!r}; if another column has the charge's, give --currency-column"
                )
