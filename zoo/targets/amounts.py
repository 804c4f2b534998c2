"""The one test of an amount that every careful member makes."""

LARGEST = 10**12


def check_amount(amount: object, least: int = 1) -> None:
    if type(amount) is not int or not least <= amount <= LARGEST:
        raise ValueError(f"bad amount: {amount!r}")
